package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/weirstreams/weir/apps/weir/internal/spec"
	"github.com/weirstreams/weir/apps/weir/internal/upload"
)

func produceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "produce --topic TOPIC [--key FIELD[,FIELD]] [FILE]",
		Short: "Write JSON lines to an Avro or JSON topic",
		Long: `Write the JSON lines of a file, or of standard input, to a topic.

With --key, each line is a row. Without it, each is {"key": ..., "value": ...}, as
weir consume prints them, and a null value deletes the key.

Keys and values are written as the topic's others are. A missing topic is created. It
holds Avro if a registry is given, with a schema that is inferred from all the lines
unless there is --schema. In JSON, a union is its value alone, a decimal is a number,
a time is in RFC 3339, and bytes are in base64.

Nothing is written unless every line is good. A line may have 8 MiB and 100 levels.`,
		Example: `  weir produce --topic orders --key id examples/orders.jsonl
  weir produce --topic orders --key region,id --schema order.avsc orders.jsonl
  echo '{"id": 2}' | weir produce --topic orders --key id --delete
  echo '{"key": 2, "value": {"total": 9.50}}' | weir produce --topic totals
  weir consume --topic orders | weir produce --topic orders-copy`,
		Args: cobra.MaximumNArgs(1),
	}
	o := upload.Options{Progress: newProgress}
	flags := cmd.Flags()
	flags.StringVar(&o.Topic, "topic", "", "the `topic` to write to")
	flags.StringSliceVar(&o.Key, "key", nil, "the row's `fields` that make its key, such as id or region,order.id")
	flags.BoolVar(&o.Delete, "delete", false, "write a tombstone for each row's key, and not the row")
	flags.StringVar(&o.Format, "format", "", "the values' `format`: avro or json (default: the topic's)")
	flags.StringVar(&o.KeyFormat, "key-format", "", "the keys' `format`: string, int or long (default: the topic's)")
	schemaFile := flags.String("schema", "", "an Avro schema `file` for the values, which is registered")
	flags.Int32Var(&o.Partitions, "partitions", 4, "the `number` of partitions, if the topic is created")
	flags.BoolVar(&o.Create, "create", false, "create the topic even if its name is near another's")
	flags.BoolVar(&o.Events, "events", false, "the lines are events and not rows: the topic must keep them all, and is not compacted")
	asJSON, connect := jsonFlag(cmd), connectionFlags(cmd)
	// These fail only for a flag that does not exist.
	_ = cmd.MarkFlagRequired("topic")
	_ = cmd.MarkFlagFilename("schema", "avsc", "json")
	completeWith(cmd, "format", "avro", "json")
	completeWith(cmd, "key-format", spec.KeyFormats...)

	cmd.RunE = runs(func(cmd *cobra.Command, args []string) error {
		c, err := connect()
		if err != nil {
			return err
		}
		if *schemaFile != "" {
			if o.Schema, err = upload.ReadSchema(*schemaFile); err != nil {
				return callError{err}
			}
		}
		if err := checkProduceCall(o, c); err != nil {
			return err
		}
		name, input := "standard input", os.Stdin
		if len(args) > 0 && args[0] != "-" {
			if input, err = os.Open(args[0]); err != nil {
				return callError{err}
			}
			defer input.Close()
			name = args[0]
		} else if term.IsTerminal(int(input.Fd())) {
			cmd.PrintErrln("Type a JSON object on each line. Ctrl-D writes them.")
			o.Progress = func(string, int64) *progressbar.ProgressBar { // a bar would be drawn over what the user types
				return progressbar.NewOptions(-1, progressbar.OptionSetVisibility(false))
			}
		}
		summary, err := upload.Run(cmd.Context(), c.Settings, o, name, input)
		switch {
		case err != nil:
			return blameCall(err)
		case *asJSON:
			return printJSON(cmd.OutOrStdout(), summary)
		}
		if flags.Changed("partitions") && summary.Records > 0 && summary.Partitions != o.Partitions {
			cmd.PrintErrf("Topic %q keeps its %d partitions; --partitions is for a new topic.\n", o.Topic, summary.Partitions)
		}
		return printProduced(cmd.OutOrStdout(), summary)
	})
	return cmd
}

func checkPlainKeyFormat(format string) error {
	if format != "" && !slices.Contains(spec.KeyFormats, format) {
		return wrongCall("--key-format is %q; choose from %s, or leave it out for Avro and JSON keys", format, strings.Join(spec.KeyFormats, ", "))
	}
	return nil
}

func checkProduceCall(o upload.Options, c connection) error {
	switch {
	case !upload.ValidName.MatchString(o.Topic):
		return wrongCall("%q cannot name a topic; use at most 249 letters, digits, dots, dashes and underscores", o.Topic)
	case !slices.Contains([]string{"", "avro", "json"}, o.Format):
		return wrongCall("--format is %q; choose from avro, json", o.Format)
	case o.Format == "json" && o.Schema != "":
		return wrongCall("--schema is for Avro; leave out either it or --format json")
	case c.registry == nil && (o.Format == "avro" || o.Schema != ""):
		return wrongCall("Avro needs a registry; add --registry URL, or set WEIR_REGISTRY")
	case o.Delete && len(o.Key) == 0:
		return wrongCall(`--delete needs --key FIELD; or leave it out, and give lines such as {"key": 7, "value": null}`)
	case len(slices.Compact(slices.Sorted(slices.Values(o.Key)))) < len(o.Key):
		return wrongCall("--key has a field twice; name each once")
	case o.Partitions < 1:
		return wrongCall("--partitions is %d; give at least 1", o.Partitions)
	}
	return checkPlainKeyFormat(o.KeyFormat)
}

func printProduced(out io.Writer, s upload.Summary) error {
	count := func(n int64, thing string) string {
		if n != 1 {
			thing += "s"
		}
		return fmt.Sprintf("%d %s", n, thing)
	}
	var text strings.Builder
	if s.Created {
		policy := "compacted: it keeps each key's last record"
		if !s.Compacted {
			policy = "not compacted"
		}
		fmt.Fprintf(&text, "Created topic %q with %s, %s.\n", s.Topic, count(int64(s.Partitions), "partition"), policy)
	}
	if s.Inferred {
		fmt.Fprintf(&text, "Inferred a schema, and registered it as %s-value.\n", s.Topic)
	}
	format := "JSON"
	if s.Format == "avro" {
		format = "Avro"
	}
	switch rows := s.Records - s.Tombstones; {
	case s.Records == 0:
		text.WriteString("The input has no lines, so nothing was written.\n")
	case rows == 0:
		fmt.Fprintf(&text, "Wrote %s to %q.\n", count(s.Tombstones, "tombstone"), s.Topic)
	case s.Tombstones == 0:
		fmt.Fprintf(&text, "Wrote %s to %q as %s.\n", count(rows, "row"), s.Topic, format)
	default:
		fmt.Fprintf(&text, "Wrote %s and %s to %q as %s.\n", count(rows, "row"), count(s.Tombstones, "tombstone"), s.Topic, format)
	}
	_, err := io.WriteString(out, text.String())
	return err
}
