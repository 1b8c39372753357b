package main

import "github.com/spf13/cobra"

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
