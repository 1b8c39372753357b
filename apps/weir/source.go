package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/postgres"
)

func sourceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "source",
		Short:   "Copy a database's tables to topics, and follow their changes",
		Example: "  weir source postgres --dsn postgres://app@localhost/shop --tables orders,order_lines --brokers localhost:9092 --registry http://localhost:8081",
		Args:    cobra.NoArgs,
		RunE:    needsSubcommand,
	}
	cmd.AddCommand(postgresSourceCommand())
	return cmd
}

const defaultSourceID = "source-postgres"

func postgresSourceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "postgres",
		Short: "Copy PostgreSQL tables to compacted topics, each row and change once",
		Long: `Loads each table into the topic PREFIX+TABLE, in Avro, and then follows its inserts, updates
and deletes until it is interrupted. Start it again, and it goes on where it was. A table
that fails is parked and retried, while the others go on.

It makes a publication and a replication slot, and gives a table that has no replica
identity its key as one. The server keeps its log for the slot, so when the source
is gone for good, run "weir source postgres drop".`,
		Example: `  export WEIR_DSN=postgres://app:secret@localhost/shop
  weir source postgres --tables orders,order_lines --brokers localhost:9092 --registry http://localhost:8081
  weir source postgres --tables audit.events --mode poll --prefix shop. --client-properties client.properties`,
		Args: cobra.NoArgs,
	}
	var options postgres.SourceOptions
	flags := cmd.Flags()
	listFlag(cmd, &options.Tables, "tables", "the `tables`, with commas between, as they are spelled: orders, or shop.orders")
	flags.StringVar(&options.Prefix, "prefix", "", "the `start` of each topic's name")
	o := connectorFlags(cmd, defaultSourceID+"[-PREFIX]")
	flags.StringVar((*string)(&options.Mode), "mode", string(postgres.Stream), "stream, or poll for a server without logical decoding")
	completeWith(cmd, "mode", string(postgres.Stream), string(postgres.Poll))
	flags.DurationVar(&options.PollInterval, "poll-interval", 0, "the pause between two polls (default 1s)")
	flags.IntVar(&options.Partitions, "partitions", 0, "of the topics that it creates (default the broker's)")
	flags.IntVar(&options.Parallel, "parallel", 0, "how many tables load at once (default 4)")
	listFlag(cmd, &options.AsText, "as-text", "`columns`, as table.column, to deliver as strings of PostgreSQL's text")
	listFlag(cmd, &options.Retired, "retire", "`tables` that it has followed and should now forget")
	_ = cmd.MarkFlagRequired("tables") // it fails only for a flag that does not exist

	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		id := defaultSourceID
		if options.Prefix != "" {
			id += "-" + options.Prefix
		}
		return o.run(cmd.Context(), id, func(dsn string, config connect.Config) (connect.Connector, error) {
			options.DSN = dsn
			return postgres.NewSource(config, options)
		})
	})
	cmd.AddCommand(dropSourceCommand())
	return cmd
}

// listFlag splits at commas and leaves quotes alone, which pflag's own lists take for CSV's.
func listFlag(cmd *cobra.Command, list *[]string, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		for item := range strings.SplitSeq(text, ",") {
			item = strings.TrimSpace(item)
			if item != "" {
				*list = append(*list, item)
			}
		}
		return nil
	})
}

func dropSourceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drop",
		Short: "Drop a source's replication slot and publication",
		Long: `Drops a source's replication slot and publication, so that the server stops keeping its log.
It takes back the replica identities that the source gave to tables that had none.
That source can then never go on. Its topics stay.`,
		Example: `  weir source postgres drop --dsn postgres://app@localhost/shop --app-id source-postgres`,
		Args:    cobra.NoArgs,
	}
	dsn := dsnFlag(cmd)
	appID := cmd.Flags().String("app-id", defaultSourceID, "the source's `id`, which is in each line of its log")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	asJSON := jsonFlag(cmd)
	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		dsn, err := dsn()
		if err != nil {
			return err
		}
		if err := confirm(cmd, *yes, fmt.Sprintf("Source %s could then never go on. Drop its slot and its publication?", *appID)); err != nil {
			return err
		}
		dropped, err := postgres.DropSource(cmd.Context(), postgres.DropOptions{DSN: dsn, AppID: *appID})
		if err == nil && len(dropped) == 0 {
			return fmt.Errorf("this database has no slot or publication of source %s; check --app-id and the DSN", *appID)
		}
		if *asJSON {
			return errors.Join(err, printJSON(cmd.OutOrStdout(), map[string][]string{"dropped": append([]string{}, dropped...)}))
		}
		for _, what := range dropped {
			fmt.Fprintf(cmd.OutOrStdout(), "Dropped the %s.\n", what)
		}
		return err
	})
	return cmd
}
