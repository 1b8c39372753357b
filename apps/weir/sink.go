package main

import (
	"github.com/spf13/cobra"

	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/clickhouse"
	"github.com/weirstreams/weir/streams/connect/postgres"
)

func sinkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "sink",
		Short:   "Write a topic to a database's table, each change once",
		Example: "  weir sink postgres --dsn postgres://app@localhost/reports --topic orders-full --table orders --brokers localhost:9092 --registry http://localhost:8081",
		Args:    cobra.NoArgs,
		RunE:    needsSubcommand,
	}
	cmd.AddCommand(sinkPostgresCommand(), sinkClickHouseCommand())
	return cmd
}

// sinkOptions are those that every sink takes.
type sinkOptions struct {
	*connectorOptions
	topic, table string
}

func sinkFlags(cmd *cobra.Command) *sinkOptions {
	o := &sinkOptions{}
	cmd.Flags().StringVar(&o.topic, "topic", "", "the `topic` to read")
	cmd.Flags().StringVar(&o.table, "table", "", "the `table` to write, which is created if it is missing")
	o.connectorOptions = connectorFlags(cmd, "sink-"+cmd.Name()+"-TOPIC-TABLE")
	_, _ = cmd.MarkFlagRequired("topic"), cmd.MarkFlagRequired("table") // they fail only for a flag that does not exist
	return o
}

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
		return o.run(cmd.Context(), "sink-postgres-"+o.topic+"-"+o.table, func(dsn string, config connect.Config) (connect.Connector, error) {
			return postgres.NewSink(config, postgres.SinkOptions{DSN: dsn, Topic: o.topic, Table: o.table})
		})
	})
	return cmd
}

func sinkClickHouseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "clickhouse",
		Short: "Append a topic to a ClickHouse table, or mirror it",
		Long: `Write an Avro topic to a ClickHouse table, over HTTP. The table is created if it
is missing, with children as arrays of tuples, and gains a column for each new field.

--mode append keeps a row for each record in a MergeTree; a tombstone's has
_deleted = 1. --mode mirror keeps the last row of each key in a
ReplacingMergeTree, to be read with SELECT ... FINAL.

No crash or rebalance writes a record twice. Run the same command again to go
on, or several at once to share the partitions.`,
		Example: `  export WEIR_DSN=http://weir:secret@localhost:8123/shop
  weir sink clickhouse --topic orders-full --table orders --mode mirror

  # Every change, in a table of your own. Rows that it cannot hold are set aside.
  weir sink clickhouse --topic lines --table 'Order "Lines"' --dead-letter-topic lines-refused`,
		Args: cobra.NoArgs,
	}
	o := sinkFlags(cmd)
	var mode clickhouse.Mode
	cmd.Flags().StringVar((*string)(&mode), "mode", string(clickhouse.Append), "the `mode`: append keeps every change, mirror the last row of each key")
	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		if mode != clickhouse.Append && mode != clickhouse.Mirror {
			return wrongCall("--mode is %q; it must be append or mirror", mode)
		}
		return o.run(cmd.Context(), "sink-clickhouse-"+o.topic+"-"+o.table, func(dsn string, config connect.Config) (connect.Connector, error) {
			return clickhouse.NewSink(config, clickhouse.SinkOptions{DSN: dsn, Topic: o.topic, Table: o.table, Mode: mode})
		})
	})
	return cmd
}
