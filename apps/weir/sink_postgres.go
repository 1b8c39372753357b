package main

import (
	"github.com/spf13/cobra"

	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/postgres"
)

func sinkPostgresCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "postgres",
		Short: "Keep a PostgreSQL table equal to a topic",
		Long: `Keep a PostgreSQL table equal to an Avro topic. A record replaces the row of its
key, and a tombstone deletes it. The table is created if it is missing, with
nested values as jsonb, and gains a column for each new field.

Offsets are stored in the same transaction as the rows, in weir_sink_progress
beside the table, so no crash applies a change twice. Run the same command
again to go on, or several at once to share the partitions.`,
		Example: `  export WEIR_DSN=postgres://weir:secret@localhost:5432/shop
  weir sink postgres --topic orders-full --table orders

  # Names are taken as they are spelled. Rows that the table refuses are set aside.
  weir sink postgres --topic lines --table 'sales.Order Lines' --dead-letter-topic lines-refused`,
		Args: cobra.NoArgs,
	}
	o := sinkFlags(cmd)
	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		dsn, config, err := o.load("sink-postgres", o.topic, o.table)
		if err != nil {
			return err
		}
		return o.run(cmd.Context(), config, func() (connect.Connector, error) {
			return postgres.NewSink(config, postgres.SinkOptions{DSN: dsn, Topic: o.topic, Table: o.table})
		})
	})
	return cmd
}
