package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/term"

	"github.com/weirstreams/weir/apps/weir/internal/display"
	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
	"github.com/weirstreams/weir/streams/access"
)

// A consumeCall is one run of weir consume.
type consumeCall struct {
	topic          string
	follow, latest bool
	limit          int64
	layout         display.Layout

	cmd               *cobra.Command
	out               *bufio.Writer
	shown, unreadable int64
	stopped           error
}

func consumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consume --topic TOPIC",
		Short: "Print an Avro or JSON topic as JSON lines",
		Long: `Print a topic's committed records, from its start to its present end.

Each line is {"key": ..., "value": ...}, which weir produce can write back. A tombstone
has a null value. A record that cannot be read is named on standard error, the others
are printed, and the exit code is 1. It joins no group and commits nothing.`,
		Example: `  weir consume --topic orders
  weir consume --topic orders-full --latest --values
  weir consume --topic orders --follow --meta`,
		Args: cobra.NoArgs,
	}
	c := consumeCall{cmd: cmd}
	flags := cmd.Flags()
	flags.StringVar(&c.topic, "topic", "", "the `topic` to read")
	flags.BoolVar(&c.latest, "latest", false, "show a table: each key's last value, in key order, without deleted keys")
	flags.BoolVar(&c.follow, "follow", false, "go on with new records until interrupted")
	flags.Int64VarP(&c.limit, "limit", "n", 0, "stop after this `number` of lines (default all)")
	flags.BoolVar(&c.layout.Values, "values", false, "print only the values; a tombstone is null")
	flags.BoolVar(&c.layout.Meta, "meta", false, "add each record's partition, offset and time")
	flags.StringVar(&c.layout.KeyFormat, "key-format", "", "the keys' `format`: string, int or long (default: Avro, JSON or text, as each key shows)")
	flags.Bool("json", true, "accepted as on other commands; the output is always JSON")
	connect := connectionFlags(cmd)
	// These fail only for a flag that does not exist.
	_ = cmd.MarkFlagRequired("topic")
	_ = flags.MarkHidden("json")
	completeWith(cmd, "key-format", spec.KeyFormats...)

	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		switch {
		case c.follow && c.latest:
			return wrongCall("--latest prints its table at the end, and --follow has none; leave one out")
		case c.layout.Values && c.layout.Meta:
			return wrongCall("--values leaves no place for --meta; leave one out")
		case flags.Changed("limit") && c.limit < 1:
			return wrongCall("--limit is %d; give at least 1, or leave it out", c.limit)
		}
		if err := checkPlainKeyFormat(c.layout.KeyFormat); err != nil {
			return err
		}
		given, err := connect()
		if err != nil {
			return err
		}
		signal.Ignore(syscall.SIGPIPE) // so that a closed pipe is an error to see, and not death
		if err := c.run(cmd.Context(), given.Settings); !errors.Is(err, syscall.EPIPE) {
			return err
		}
		return nil
	})
	return cmd
}

func (c *consumeCall) run(ctx context.Context, settings access.Settings) error {
	cluster, err := record.Connect(ctx, settings)
	if err != nil {
		return err
	}
	defer cluster.Close()
	extent, err := cluster.Extent(ctx, c.topic)
	if err != nil {
		return blameCall(err)
	}
	c.layout.KeySchemas, c.layout.ValueSchemas = cluster.Under(c.topic+"-key"), cluster.Under(c.topic+"-value")
	c.out = bufio.NewWriterSize(os.Stdout, 64<<10) // a copy keeps its bytes
	if term.IsTerminal(int(os.Stdout.Fd())) {
		c.out.Reset(c.cmd.OutOrStdout())
	}
	switch {
	case c.follow:
		err = c.followAll(ctx, cluster, extent)
	case c.latest:
		err = c.showTable(ctx, cluster, extent)
	case term.IsTerminal(int(os.Stdout.Fd())): // where the lines are the progress
		err = cluster.Scan(ctx, extent, c.show)
	default:
		err = scanWithProgress(ctx, cluster, extent, c.show)
	}
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted before the end of the topic")
	}
	err = errors.Join(err, c.stopped, c.out.Flush())
	if err == nil && c.unreadable > 0 {
		err = fmt.Errorf("%d of %d records could not be read", c.unreadable, c.unreadable+c.shown)
	}
	return err
}

func scanWithProgress(ctx context.Context, cluster *record.Cluster, extent record.Extent, visit func(*kgo.Record) bool) error {
	// A short scan shows none, as a bar would mix with what the rest of a pipeline prints.
	if extent.Offsets() < 100_000 {
		return cluster.Scan(ctx, extent, visit)
	}
	bar := newProgress("reading "+extent.Topic, extent.Offsets())
	defer func() { _ = bar.Finish() }() // a bar that cannot be drawn is no reason to stop
	return cluster.Scan(ctx, extent, func(r *kgo.Record) bool {
		_ = bar.Add(1)
		return visit(r)
	})
}

func (c *consumeCall) show(r *kgo.Record) (more bool) {
	line, err := c.layout.Append(c.out.AvailableBuffer(), r)
	if err == nil {
		c.shown++
		_, err = c.out.Write(line) // the last Flush gives it again
		return err == nil && c.shown != c.limit
	}
	err = fmt.Errorf("topic %q partition %d offset %d: %w", c.topic, r.Partition, r.Offset, err)
	if record.IsRegistryError(err) { // and so would every other record fail
		c.stopped = err
		return false
	}
	c.unreadable++
	c.cmd.PrintErrf("%s: %s\n", c.cmd.CommandPath(), errorText(err))
	return true
}

func (c *consumeCall) showTable(ctx context.Context, cluster *record.Cluster, extent record.Extent) error {
	var table display.Table
	err := scanWithProgress(ctx, cluster, extent, func(r *kgo.Record) bool {
		table.Add(r)
		return true
	})
	if err != nil {
		return err
	}
	if table.Keyless > 0 {
		c.cmd.PrintErrf("Records with no key are not in the table (%d); to see them, leave --latest out.\n", table.Keyless)
	}
	for _, r := range table.Rows(c.layout) {
		if !c.show(r) {
			break
		}
	}
	return nil
}

// followAll ends without an error when it is interrupted, which is its only end.
func (c *consumeCall) followAll(ctx context.Context, cluster *record.Cluster, extent record.Extent) error {
	return cluster.Follow(ctx, extent, func(records []*kgo.Record) bool {
		for _, r := range records {
			if !c.show(r) {
				return false
			}
		}
		return c.out.Flush() == nil // the last Flush gives the error again
	}, func(err error) { c.cmd.PrintErrf("Waiting for topic %q: %s\n", c.topic, errorText(err)) })
}
