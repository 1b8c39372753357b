package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/admin"
)

type resetCall struct {
	appID        string
	generation   int
	yes, dryRun  bool
	keepSubjects bool
	wait         time.Duration
	asJSON       *bool
	dsn          func() (string, error)
}

type resetReport struct {
	*admin.ResetPlan
	Done bool `json:"done"`
}

func resetCommand() *cobra.Command {
	var call resetCall
	cmd := &cobra.Command{
		Use:   "reset",
		Short: "Delete a weir app's or a connector's state, so that it starts over from its inputs",
		Long: `Delete a weir app's state, so that it starts over from its inputs.

It shows what it will delete and asks: of every generation the consumer group, the internal
topics that its manifest lists, and the meta topic; with --registry, also those topics' subjects.
Inputs, outputs and dead letters stay, so the next run needs --existing-rows take-over. It refuses
while the app runs. If it is cut short, run it again. State directories may stay.

With --generation it abandons only that one, which must have stopped before it took over.
The generation before it goes on serving.

A source forgets its database and its place in the log, and its next start reloads every table
into the same topics. A sink's rows are deleted and its progress forgotten, which needs its DSN.`,
		Example: `  weir reset --brokers localhost:9092 --app-id orders --dry-run
  weir reset --brokers localhost:9092 --registry http://localhost:8081 --app-id orders
  weir reset --brokers localhost:9092 --app-id orders --generation 2 --wait 1m --yes
  weir reset --brokers localhost:9092 --app-id orders-sink --dsn postgres://weir@localhost/reports`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&call.appID, "app-id", "", "the `id` of an app or a connector (required)")
	flags.IntVar(&call.generation, "generation", 0, "abandon only the generation of this `number`, which has yet to take over")
	flags.BoolVar(&call.dryRun, "dry-run", false, "show what would be deleted, and delete nothing")
	flags.BoolVarP(&call.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&call.keepSubjects, "keep-subjects", false, "leave the registry as it is")
	flags.DurationVar(&call.wait, "wait", 0, "how long to wait for the app's members and transactions to end")
	call.dsn = dsnFlag(cmd)
	flags.Lookup("dsn").Usage = "for a sink, its database's `URL` (default $WEIR_DSN)"
	call.asJSON = jsonFlag(cmd)
	load := connectionFlags(cmd)
	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		if call.appID == "" {
			return errNoAppID
		}
		if flags.Changed("generation") && call.generation < 1 {
			return wrongCall("--generation is %d; give the number of the one to abandon, or leave it out to reset the whole app", call.generation)
		}
		c, err := load()
		if err != nil {
			return err
		}
		if call.keepSubjects {
			c.registry = nil
		}
		client, err := c.admin(cmd.Context())
		if err != nil {
			return err
		}
		defer client.Close()
		connector, err := call.planConnector(cmd, client)
		if err != nil {
			return err
		} else if connector != nil {
			return call.resetConnector(cmd, c, connector)
		}
		if c.registry == nil && !call.keepSubjects {
			cmd.PrintErrln("No --registry is given, so any subjects of the app's internal topics stay.")
		}
		err = call.run(cmd, client)
		if record.IsRegistryError(err) {
			return fmt.Errorf("%w\nTo reset the app without the registry, add --keep-subjects", err)
		}
		return err
	})
	return cmd
}

func (r *resetCall) run(cmd *cobra.Command, client *admin.Client) error {
	plan, err := r.plan(cmd, client)
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if !*r.asJSON {
		printResetPlan(out, plan)
	} else if !r.dryRun {
		printResetPlan(cmd.ErrOrStderr(), plan)
	}
	outcome := "This was a dry run, and nothing was deleted."
	if !r.dryRun {
		if err := confirm(cmd, r.yes, "Delete them? This cannot be undone."); err != nil {
			return err
		}
		if err := client.Reset(cmd.Context(), plan); err != nil {
			return err
		}
		outcome = fmt.Sprintf("App %q is reset. Its next run reads the inputs from their start.", r.appID)
		if r.generation > 0 {
			outcome = fmt.Sprintf("Generation %d of app %q is abandoned.", r.generation, r.appID)
		}
	}
	if *r.asJSON {
		return printJSON(out, resetReport{ResetPlan: plan, Done: !r.dryRun})
	}
	_, err = fmt.Fprintln(out, outcome)
	return err
}

func (r *resetCall) plan(cmd *cobra.Command, client *admin.Client) (plan *admin.ResetPlan, err error) {
	err = r.onceStopped(cmd, func() error {
		plan, err = r.planOnce(cmd.Context(), client)
		return err
	})
	return plan, suggestName(err)
}

// onceStopped tries again, within --wait, while the app runs.
func (r *resetCall) onceStopped(cmd *cobra.Command, try func() error) error {
	deadline := time.Now().Add(r.wait)
	for first := true; ; first = false {
		err := try()
		if !errors.Is(err, admin.ErrRunning) || !time.Now().Before(deadline) {
			return err
		}
		if first {
			cmd.PrintErrf("Waiting up to %v, as %s\n", r.wait, errorText(err))
		}
		if retry.Sleep(cmd.Context(), 500*time.Millisecond) != nil {
			return err
		}
	}
}

func (r *resetCall) planOnce(ctx context.Context, client *admin.Client) (*admin.ResetPlan, error) {
	if r.generation > 0 {
		return client.PlanAbandon(ctx, r.appID, r.generation)
	}
	return client.PlanReset(ctx, r.appID)
}

func printResetPlan(out io.Writer, plan *admin.ResetPlan) {
	fmt.Fprintln(out, "To delete:")
	for _, group := range plan.Groups {
		fmt.Fprintln(out, "  group", group)
	}
	for _, topic := range plan.Delete {
		fmt.Fprintln(out, "  topic", topic)
	}
	for _, subject := range plan.Subjects {
		fmt.Fprintf(out, "  subject %q\n", subject)
	}
	fmt.Fprintln(out, "To keep:")
	for _, topic := range plan.Keep {
		fmt.Fprintln(out, "  topic", topic)
	}
	for _, warning := range plan.Warnings {
		fmt.Fprintln(out, warning)
	}
}
