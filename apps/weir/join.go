package main

import (
	"context"
	"errors"
	"log/slog"
	"maps"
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
and it goes on where it was. After a change to the join it computes again what that touches.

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
	dryRun := cmd.Flags().Bool("dry-run", false, "print the plan, the output's schema, a few families and what a start would change, and write nothing")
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
			return previewJoin(ctx, cmd.OutOrStdout(), cluster, join, c, app, log, *asJSON)
		}
		return runJoin(ctx, cluster, join, c, app, log)
	})
	return cmd
}

// runJoin starts the join again whenever it has more to learn of how its keys are written, or of its fields' names.
func runJoin(ctx context.Context, cluster *record.Cluster, join *spec.Join, c connection, app *appOptions, log *slog.Logger) error {
	var pins map[string]string
	var stopped error
	for purpose := nest.ToRun; ; {
		prepared, err := awaitInput(ctx, cluster, join, app.generation(), purpose, log)
		switch {
		case errors.Is(err, context.Canceled) && ctx.Err() != nil:
			return nil //nolint:nilerr // an interrupt is this command's normal end
		case err != nil:
			return blameCall(err)
		}
		steps, err := prepared.Topology()
		if err != nil {
			return err
		}
		if stopped != nil && maps.Equal(pins, prepared.Pins()) {
			return stopped
		}
		pins, stopped = prepared.Pins(), app.run(ctx, steps, join.AppID, c, log, cluster.FetchHook())
		switch {
		case errors.Is(stopped, record.ErrRenamed):
			log.Info("starting again, to follow a field's new name", "cause", stopped)
			stopped = nil
		case errors.Is(stopped, record.ErrUnordered):
			purpose = nest.ToResume
			log.Info("starting again, to choose the order of a key's fields", "cause", stopped)
		case !errors.Is(stopped, streams.ErrIncompatible): // which it is, too, if another instance has just pinned otherwise
			return stopped
		}
	}
}

func awaitInput(ctx context.Context, cluster *record.Cluster, join *spec.Join, generation int, purpose nest.Purpose, log *slog.Logger) (*nest.Plan, error) {
	for said := ""; ; {
		prepared, err := nest.Prepare(ctx, cluster, join, generation, purpose, log)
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

// blameCall makes a wrong call of a topic that is not there, or of a join that does not fit its topics.
func blameCall(err error) error {
	if errors.As(err, new(spec.MistakeError)) || errors.Is(err, record.ErrNoTopic) {
		return callError{err}
	}
	return err
}
