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
that fails is parked and retried, while the others go on. After a statement that logs no
rows, a TRUNCATE, a lost slot or a restored server, it reloads the table into the same topic.

It makes a publication and a replication slot, and gives a table that has no replica
identity its key as one; --dry-run prints those statements. The server keeps its log for
the slot, so when the source is gone for good, run "weir source postgres drop".`,
		Example: `  export WEIR_DSN=postgres://app:secret@localhost/shop
  weir source postgres --tables orders,order_lines --brokers localhost:9092 --registry http://localhost:8081
  weir source postgres --tables users --exclude users.password_hash --dry-run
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
	flags.IntVar(&options.Parallel, "parallel", 0, "how many tables load or reload at once (default 4)")
	listFlag(cmd, &options.Exclude, "exclude", "`columns`, as table.column, that must not reach Kafka")
	listFlag(cmd, &options.Include, "include", "`columns`, as table.column; of a table that this names, only these and the key reach Kafka")
	listFlag(cmd, &options.AsText, "as-text", "`columns`, as table.column, to deliver as strings of PostgreSQL's text")
	listFlag(cmd, &options.Retired, "retire", "`tables` that it has followed and should now forget")
	dryRun := flags.Bool("dry-run", false, "print the statements that it would run and what it would do with each table, and change nothing")
	_ = cmd.MarkFlagRequired("tables") // it fails only for a flag that does not exist

	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		id := defaultSourceID
		if options.Prefix != "" {
			id += "-" + options.Prefix
		}
		if *dryRun {
			return previewSource(cmd, o, id, options)
		}
		return o.run(cmd.Context(), id, func(dsn string, config connect.Config) (connect.Connector, error) {
			options.DSN = dsn
			return postgres.NewSource(config, options)
		})
	})
	cmd.AddCommand(reloadSourceCommand(), dropSourceCommand())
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

func reloadSourceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reload TABLE...",
		Short: "Have a source make some topics equal to their tables again",
		Long: `Asks a source to compare each table with its topic. It sends tombstones for the rows that
have gone and the rows that differ, and no others, so what reads the topic keeps running.
A source that is running starts at once, and any other at its next start.

The source does this by itself whenever it notices the need. Ask for it to get past a change
that cannot be delivered, or to send the rows that went to the dead letters.`,
		Example: `  weir source postgres reload orders --app-id source-postgres --brokers localhost:9092`,
		Args:    cobra.MinimumNArgs(1),
	}
	connection := connectionFlags(cmd)
	appID := sourceIDFlag(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = runs(func(cmd *cobra.Command, tables []string) error {
		c, err := connection()
		if err != nil {
			return err
		}
		config := connect.Config{AppID: *appID, Brokers: c.Brokers, Logger: newLogger(*asJSON)}
		if config.ClientOptions, err = c.ClientOptions(); err != nil {
			return err
		}
		if err := postgres.ReloadTables(cmd.Context(), config, tables...); err != nil {
			return appError{err}
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), map[string][]string{"requested": tables})
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Asked source %s to reload %q. To see how far it is, run:\n  weir describe --app-id %[1]s\n", *appID, tables)
		return nil
	})
	return cmd
}

func sourceIDFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("app-id", defaultSourceID, "the source's `id`, which is in each line of its log")
}

func dropSourceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drop",
		Short: "Drop a source's replication slot and publication",
		Long: `Drops a source's replication slot and publication, so that the server stops keeping its log.
It takes back the replica identities that the source gave to tables that had none.
Its topics stay. If it is started again, it reloads all its tables into them.`,
		Example: `  weir source postgres drop --dsn postgres://app@localhost/shop --app-id source-postgres`,
		Args:    cobra.NoArgs,
	}
	dsn := dsnFlag(cmd)
	appID := sourceIDFlag(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	asJSON := jsonFlag(cmd)
	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		dsn, err := dsn()
		if err != nil {
			return err
		}
		if err := confirm(cmd, *yes, fmt.Sprintf("Source %s would have to reload all its tables to go on. Drop its slot and its publication?", *appID)); err != nil {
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
