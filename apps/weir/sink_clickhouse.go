package main

import (
	"github.com/spf13/cobra"

	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/clickhouse"
)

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
	mode := cmd.Flags().String("mode", string(clickhouse.Append), "the `mode`: append keeps every change, mirror the last row of each key")
	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		options := clickhouse.SinkOptions{Topic: o.topic, Table: o.table, Mode: clickhouse.Mode(*mode)}
		if options.Mode != clickhouse.Append && options.Mode != clickhouse.Mirror {
			return wrongCall("--mode is %q; it must be append or mirror", *mode)
		}
		dsn, config, err := o.load("sink-clickhouse", o.topic, o.table)
		if err != nil {
			return err
		}
		options.DSN = dsn
		return o.run(cmd.Context(), config, func() (connect.Connector, error) { return clickhouse.NewSink(config, options) })
	})
	return cmd
}
