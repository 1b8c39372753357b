package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirstreams/weir/streams/admin"
	"github.com/weirstreams/weir/streams/connect"
)

func describeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe",
		Short: "Show an app's topology, members and lag",
		Long: `Show an app's topology, members and lag. The app need not be running.

A weir app's topology comes from the manifest of the generation that serves. A change that is
under way shows too, and so does a generation that is building. Of a Kafka Streams or goka app
it shows what the group and the topics' names tell.

Of a source it shows the last checkpoint and each table's state, and of a sink its table,
topic, members and lag.`,
		Example: `  weir describe --brokers localhost:9092 --app-id orders
  weir describe --brokers localhost:9092 --app-id orders --partitions
  weir describe --brokers localhost:9092 --app-id orders --json | jq .lag`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().SortFlags = false
	appID := cmd.Flags().String("app-id", "", "the `id` of an app, which is its consumer group, or of a connector (required)")
	partitions := cmd.Flags().Bool("partitions", false, "also show each partition's offsets")
	asJSON := jsonFlag(cmd)
	open := adminFlags(cmd)
	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		if *appID == "" {
			return errNoAppID
		}
		client, err := open()
		if err != nil {
			return err
		}
		defer client.Close()
		description, err := client.Describe(cmd.Context(), *appID)
		if err != nil {
			return suggestName(err)
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), description)
		}
		return printDescription(cmd.OutOrStdout(), description, *partitions)
	})
	return cmd
}

func printDescription(out io.Writer, d *admin.Description, partitions bool) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "%s (%s)\n", d.AppID, d.Engine)
	if d.Engine != admin.EnginePostgresSource {
		fmt.Fprintf(w, "group: %s, members: %d, lag: %d\n", cmp.Or(d.State, "none"), len(d.Members), d.Lag)
	}
	if d.Sink != nil {
		fmt.Fprintf(w, "table: %s, topic: %s\n", oneLine(cmp.Or(d.Sink.Table, "not yet shown")), d.Sink.Topic)
	}
	if d.Source != nil {
		printSource(w, d.Source)
	}
	if d.Generation > 1 || len(d.Building) > 0 {
		fmt.Fprintf(w, "generation: %d, as group %s\n", d.Generation, d.Group)
	}
	printChange(w, d)
	for _, next := range d.Building {
		fmt.Fprintf(w, "\ngeneration %d is building, as group %s, members: %d, lag: %d\n", next.Generation, next.Group, len(next.Members), next.Lag)
		printChange(w, next)
	}
	if len(d.Steps) > 0 {
		fmt.Fprintln(w, "\nSTEP\tNAME\tFROM")
	}
	for _, step := range d.Steps {
		fmt.Fprintf(w, "%s\t%s\t%s\n", step.Kind, step.Name, step.From)
	}
	fmt.Fprintln(w, "\nTOPIC\tROLE\tPARTITIONS\tLAG")
	for _, topic := range d.Topics {
		count, lag := "gone", "-"
		if topic.Partitions > 0 {
			count = strconv.Itoa(topic.Partitions)
		}
		if len(topic.Progress) > 0 {
			lag = strconv.FormatInt(topic.Lag, 10)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", topic.Name, topic.Role, count, lag)
	}
	printMembers(w, d.Members)
	if partitions {
		printOffsets(w, d.Topics)
	}
	for _, text := range d.Assumed {
		fmt.Fprintf(w, "\nassumed: %s\n", text)
	}
	return w.Flush()
}

func printSource(w io.Writer, s *admin.Source) {
	fmt.Fprintf(w, "mode: %s, slot: %s\n", cmp.Or(s.Mode, "none until it starts"), cmp.Or(s.Slot, "none"))
	if !s.Checkpoint.IsZero() {
		fmt.Fprintf(w, "last checkpoint: %s, %v ago\n", s.Checkpoint.UTC().Format(time.RFC3339), time.Since(s.Checkpoint).Round(time.Second))
	}
	if s.Stopped && s.Mode != "" {
		fmt.Fprintln(w, "it has stopped or cannot reach its database")
	}
	fmt.Fprintln(w, "\nTABLE\tTOPIC\tSTATE")
	for _, t := range s.Tables {
		state := t.State
		if t.Error != "" {
			state += ": " + t.Error
		}
		if t.State == string(connect.Reloading) {
			state += ": " + t.Reload
		} else if t.Reload != "" {
			state += " (a reload is due: " + t.Reload + ")"
		}
		fmt.Fprintf(w, "%s\t%s\t%s\n", oneLine(t.Table), cmp.Or(t.Topic, "-"), oneLine(state))
	}
}

func printChange(w io.Writer, d *admin.Description) {
	list := func(what string, names []string) {
		if len(names) > 0 {
			fmt.Fprintf(w, "%s: %s\n", what, strings.Join(names, ", "))
		}
	}
	list("rerouted inputs", d.Rerouted)
	c := d.Change
	if c == nil {
		return
	}
	fmt.Fprintf(w, "a change is under way, in stage %d\n", c.Stage)
	if c.Predecessor > 0 {
		fmt.Fprintf(w, "  yet to take over from generation %d\n", c.Predecessor)
	}
	if c.Successor > 0 {
		fmt.Fprintf(w, "  handing over to generation %d\n", c.Successor)
	}
	list("  not yet complete", c.Due)
	list("  staged outputs", c.Staged)
}

func printMembers(w io.Writer, members []admin.Member) {
	if len(members) > 0 {
		fmt.Fprintln(w, "\nMEMBER\tHOST\tREADS")
	}
	for _, m := range members {
		who := oneLine(cmp.Or(m.InstanceID, m.ID)) + "\t" + strings.TrimPrefix(m.Host, "/")
		if len(m.Partitions) == 0 {
			fmt.Fprintf(w, "%s\tnothing\n", who)
		}
		for _, topic := range slices.Sorted(maps.Keys(m.Partitions)) {
			fmt.Fprintf(w, "%s\t%s %v\n", who, topic, m.Partitions[topic])
			who = "\t"
		}
	}
}

func printOffsets(w io.Writer, topics []admin.Topic) {
	fmt.Fprintln(w, "\nTOPIC\tPARTITION\tSTART\tPOSITION\tEND\tLAG")
	for _, topic := range topics {
		for _, p := range topic.Progress {
			position := "-"
			if p.Position >= 0 {
				position = strconv.FormatInt(p.Position, 10)
			}
			fmt.Fprintf(w, "%s\t%d\t%d\t%s\t%d\t%d\n", topic.Name, p.Partition, p.Start, position, p.End, p.Lag)
		}
	}
}
