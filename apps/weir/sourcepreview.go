package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weirstreams/weir/streams/connect/postgres"
)

// previewSource is a source's dry run. It fails if a table would be parked.
func previewSource(cmd *cobra.Command, o *connectorOptions, name string, options postgres.SourceOptions) error {
	dsn, config, err := o.settings(name)
	if err != nil {
		return err
	}
	options.DSN = dsn
	source, err := postgres.NewSource(config, options)
	if err != nil {
		return callError{appError{err}}
	}
	plan, err := source.Plan(cmd.Context())
	if err != nil {
		return appError{err}
	}
	if *o.asJSON {
		err = printJSON(cmd.OutOrStdout(), plan)
	} else {
		printSourcePlan(cmd.OutOrStdout(), plan)
	}
	if err == nil && slices.ContainsFunc(plan.Tables, func(t postgres.TablePlan) bool { return t.Action == "park" }) {
		return errors.New("some tables would be parked")
	}
	return err
}

func printSourcePlan(out io.Writer, plan *postgres.SourcePlan) {
	if len(plan.Statements) == 0 {
		fmt.Fprintln(out, "It would not change the database.")
	} else {
		fmt.Fprintln(out, "It would run:")
	}
	for _, statement := range plan.Statements {
		fmt.Fprintf(out, "  %s;\n", oneLine(statement))
	}
	for _, t := range plan.Tables {
		fmt.Fprintf(out, "\nIt would %s table %q, whose topic is %s.\n", t.Action, t.Table, t.Topic)
		if t.Reason != "" {
			fmt.Fprintf(out, "  because   %s\n", oneLine(t.Reason))
		}
		if len(t.Columns) > 0 {
			fmt.Fprintf(out, "  columns   %q\n", t.Columns)
		}
		if len(t.Excluded) > 0 {
			fmt.Fprintf(out, "  left out  %q\n", t.Excluded)
		}
	}
}
