package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/weirstreams/weir/streams/admin"
)

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay [APP]",
		Short: "Give a weir app its dead letters again",
		Long: `Give a weir app its dead letters again, once the cause is fixed.

The running app takes each letter exactly once, beside its live input, and nothing is
written to its input topics. A table's row that a later record has replaced is skipped.
A record that fails again gets a new letter. The replay goes on if this command is ended,
and waits if no instance runs. It exits 1 if a letter fails again or is undecided.`,
		Example: `  weir replay orders --brokers localhost:9092 --dry-run
  weir replay orders --brokers localhost:9092
  weir replay orders --brokers localhost:9092 --cancel`,
		Args: cobra.MaximumNArgs(1),
	}
	var options admin.ReplayOptions
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.AppID, "app-id", "", "the app's `id`, in place of APP")
	flags.BoolVar(&options.DryRun, "dry-run", false, "count the letters, and replay none")
	flags.TextVar(&options.Undecided, "undecided", admin.KeepUndecided, "the `action` for a letter that may have been superseded: keep, replay or skip")
	completeWith(cmd, "undecided", "keep", "replay", "skip")
	cancel := flags.Bool("cancel", false, "end the replay that is under way or waits")
	asJSON := jsonFlag(cmd)
	for _, other := range []string{"dry-run", "undecided", "json"} {
		cmd.MarkFlagsMutuallyExclusive("cancel", other)
	}
	connect := adminFlags(cmd)
	cmd.RunE = runs(func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0 && options.AppID == "":
			return errNoAppID
		case len(args) > 0 && options.AppID != "":
			return wrongCall("the app is given twice; remove --app-id")
		case len(args) > 0:
			options.AppID = args[0]
		}
		client, err := connect()
		if err != nil {
			return err
		}
		defer client.Close()
		if !*cancel {
			return runReplay(cmd, client, options, *asJSON)
		}
		if err := client.CancelReplay(cmd.Context(), options.AppID); err != nil {
			return suggestName(err)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "Any replay is cancelled. The letters that it has not taken are left to the next.")
		return err
	})
	return cmd
}

func runReplay(cmd *cobra.Command, client *admin.Client, options admin.ReplayOptions, asJSON bool) error {
	bar, requested := newProgress("replaying", -1), false
	options.Progress = func(r admin.ReplayReport) {
		var total int64
		for _, letters := range r.Letters {
			total += letters
		}
		if !requested {
			requested = true
			cmd.PrintErrf("Dead letters to replay: %d.\n", total)
			bar.ChangeMax64(total)
		}
		_ = bar.Set64(total - r.Left) // it fails only if the terminal does
	}
	report, err := client.Replay(cmd.Context(), options)
	_ = bar.Finish()
	if err != nil && requested && cmd.Context().Err() != nil {
		return fmt.Errorf("the app goes on with the replay; to end it, run this again with --cancel: %w", err)
	}
	if report == nil {
		return suggestName(err)
	}
	printReport := func() error { return printReplay(cmd.OutOrStdout(), report, options.DryRun) }
	if asJSON {
		printReport = func() error { return printJSON(cmd.OutOrStdout(), report) }
	}
	if err := printReport(); err != nil {
		return err
	}
	if err == nil && report.Failed+report.Undecided > 0 {
		return errFinding
	}
	return err
}

func printReplay(out io.Writer, r *admin.ReplayReport, dryRun bool) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(r.Letters) == 0 {
		fmt.Fprintf(w, "Topic %s has no new dead letters for app %s to replay.\n", r.Topic, r.AppID)
	} else {
		fmt.Fprintln(w, "READ FROM\tLETTERS")
		for _, topic := range slices.Sorted(maps.Keys(r.Letters)) {
			fmt.Fprintf(w, "%s\t%d\n", topic, r.Letters[topic])
		}
		fmt.Fprintln(w)
	}
	for _, row := range []struct {
		name  string
		count int64
		note  string
	}{
		{"replayed", r.Replayed, ""},
		{"superseded", r.Superseded, "\tskipped, as a later record has replaced the row"},
		{"failed again", r.Failed, "\tthe app's log says why; fix that and replay again"},
		{"undecided", r.Undecided, "\tkept, as a later record may have replaced the row; replay with --undecided replay or --undecided skip"},
		{"duplicates", r.Duplicates, "\tanother letter has the same record"},
		{"with no record", r.NoRecord, "\tleft alone; a held key is tried again when its task starts"},
	} {
		if row.count > 0 {
			fmt.Fprintf(w, "%s\t%d%s\n", row.name, row.count, row.note)
		}
	}
	switch {
	case dryRun:
		fmt.Fprintln(w, "This was a dry run, and nothing was replayed.")
	case r.Waiting && r.Left > 0:
		fmt.Fprintf(w, "No instance runs, so the replay waits until one starts. Letters left: %d.\n", r.Left)
	}
	return w.Flush()
}
