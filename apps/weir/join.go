package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirstreams/weir/apps/weir/internal/nest"
	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams"
)

func joinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join",
		Short: "Nest the rows of some topics in those of another, and keep them up to date",
		Long: `Writes each row of a parent topic with its children, exactly once, until it is interrupted.
The topics are Avro or JSON, also from Debezium. Start it again, or several times over,
and it goes on where it was.

Flags describe one collection. A file describes more:

  parent: customers
  to: customers-full
  children:
    - topic: orders
      on: customer_id
      as: orders
      where: status != "cancelled"
      order_by: -placed_at
      children:
        - topic: order_lines
          on: order_id
          as: lines
          lookups:
            - {topic: products, on: product_id, as: product, fields: [name, price]}`,
		Example: `  weir join --brokers localhost:9092 --registry http://localhost:8081 \
    --parent orders --child order_lines --on order_id --as lines --to orders-full
  weir join --client-properties client.properties -f join.yaml --dry-run`,
		Args: cobra.NoArgs,
	}
	loadJoin, connect := joinFlags(cmd), connectionFlags(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "print the plan, the output's schema and a few families, and write nothing")
	asJSON := jsonFlag(cmd)
	app := appFlags(cmd)

	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		join, err := loadJoin()
		if err != nil {
			return err
		}
		c, err := connect()
		if err != nil {
			return err
		}
		ctx, log := cmd.Context(), newLogger(*asJSON)
		cluster, err := record.Connect(ctx, c.Settings)
		if err != nil {
			return err
		}
		defer cluster.Close()
		if *dryRun {
			return previewJoin(ctx, cmd.OutOrStdout(), cluster, join, app.config.OnFailure, log, *asJSON)
		}
		return runJoin(ctx, cluster, join, c, app, log)
	})
	return cmd
}

// runJoin starts the join again whenever it has more to learn of how its keys are written.
func runJoin(ctx context.Context, cluster *record.Cluster, join *spec.Join, c connection, app *appOptions, log *slog.Logger) error {
	var pins map[string]string
	var stopped error
	for purpose := nest.ToRun; ; {
		prepared, err := awaitInput(ctx, cluster, join, purpose, log)
		switch {
		case errors.Is(err, context.Canceled) && ctx.Err() != nil:
			return nil //nolint:nilerr // an interrupt is this command's normal end
		case err != nil:
			return blameCall(err)
		case stopped != nil && maps.Equal(pins, prepared.Pins()):
			return explainRefusal(stopped, join)
		}
		steps, err := prepared.Topology()
		if err != nil {
			return err
		}
		pins, stopped = prepared.Pins(), app.run(ctx, steps, join.AppID, c, log)
		switch {
		case errors.Is(stopped, record.ErrUnordered):
			purpose = nest.ToResume
			log.Info("starting again, to choose the order of a key's fields", "cause", stopped)
		case !errors.Is(stopped, streams.ErrIncompatible): // which it is, too, if another instance has just pinned otherwise
			return stopped
		}
	}
}

func awaitInput(ctx context.Context, cluster *record.Cluster, join *spec.Join, purpose nest.Purpose, log *slog.Logger) (*nest.Plan, error) {
	for said := ""; ; {
		prepared, err := nest.Prepare(ctx, cluster, join, purpose, log)
		if !errors.Is(err, nest.ErrTooEarly) {
			return prepared, err
		}
		if err.Error() != said {
			said = err.Error()
			log.Warn("waiting for input", "cause", said)
		}
		if err := retry.Sleep(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}

func explainRefusal(err error, join *spec.Join) error {
	if errors.Is(err, streams.ErrIncompatible) {
		// One change to a join shows in most of its steps.
		lines := strings.Split(err.Error(), "\n")
		return fmt.Errorf("%s\nIf the join has changed, stop its instances and run `weir reset --app-id %s`, and it starts from the beginning",
			strings.Join(lines[:min(len(lines), 3)], "\n"), join.AppID)
	}
	return err
}

// blameCall makes a wrong call of a topic that is not there, or of a join that does not fit its topics.
func blameCall(err error) error {
	if errors.As(err, new(spec.MistakeError)) || errors.Is(err, record.ErrNoTopic) {
		return callError{err}
	}
	return err
}

func previewJoin(ctx context.Context, out io.Writer, cluster *record.Cluster, join *spec.Join, policy streams.FailurePolicy, log *slog.Logger, asJSON bool) error {
	prepared, err := nest.Prepare(ctx, cluster, join, nest.ToPreview, log)
	if err == nil {
		_, err = prepared.Topology()
	}
	if err != nil {
		return blameCall(err)
	}
	bar := newProgress("records read", -1)
	preview, err := prepared.Preview(ctx, cluster, policy, func() { _ = bar.Add(1) })
	_ = bar.Finish()
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(out, preview)
	}

	fmt.Fprintf(out, "App %s would write to %s (%s):\n", join.AppID, preview.To, preview.Format)
	for _, step := range preview.Steps {
		fmt.Fprintln(out, " ", step)
	}
	if preview.Schema != nil {
		fmt.Fprintln(out, "\nThe output's schema:")
		err = printJSON(out, preview.Schema)
	}
	for _, family := range preview.Families {
		fmt.Fprintf(out, "\nKey %s:\n", family.Key)
		err = errors.Join(err, printJSON(out, family.Value))
	}
	for _, topic := range preview.Partial {
		fmt.Fprintf(out, "\nThese families are from only the first %d records of %s.\n", nest.PreviewRecords, topic)
	}
	if preview.Skipped > 0 {
		fmt.Fprintf(out, "\nRecords that cannot be read or used, and were skipped: %d.\n", preview.Skipped)
	}
	fmt.Fprintln(out, "\nNothing was written.")
	return err
}
