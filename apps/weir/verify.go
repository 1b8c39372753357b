package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/verify"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Recompute a join from its inputs, and list what its output has wrong",
		Long: `Recompute a join from its inputs, and list the missing, stray and stale rows of its output.
The output may be that of weir join, Kafka Streams or any other program.

It takes the flags or the file of weir join, ignores the app id, and writes nothing to the
cluster. Let the program catch up first: what it has yet to process counts as wrong.
It sorts on disk, so its memory does not grow with the topics.

It exits 0 if the output is right, and 1 if it is wrong or that cannot be told.`,
		Example: `  weir verify --brokers localhost:9092 --registry http://localhost:8081 \
    --parent orders --child order_lines --on order_id --as lines --to orders-full
  weir verify --brokers localhost:9092 -f join.yaml --json
  weir verify --brokers localhost:9092 -f join.yaml --list findings.jsonl --temp-dir /var/tmp`,
		Args: cobra.NoArgs,
	}
	connect, load := connectionFlags(cmd), joinFlags(cmd)
	o := verify.Options{Progress: newProgress}
	flags := cmd.Flags()
	flags.Lookup("app-id").Hidden = true
	flags.IntVar(&o.Limit, "limit", 5, "the `number` of examples of each kind of finding")
	list := flags.String("list", "", "write every finding to a `file` as JSON lines; with -, to standard output, and the report to standard error")
	flags.StringVar(&o.TempDir, "temp-dir", "", "the `directory` for the files that are sorted (default: the system's)")
	_ = cmd.MarkFlagDirname("temp-dir") // it fails only for a flag that does not exist
	asJSON := jsonFlag(cmd)

	cmd.RunE = runs(func(cmd *cobra.Command, _ []string) error {
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		if o.Limit < 0 {
			return wrongCall("--limit is %d; give 0 or more, or --list FILE for every finding", o.Limit)
		}
		join, err := load()
		if err != nil {
			return err
		}
		connection, err := connect()
		if err != nil {
			return err
		}
		cluster, err := record.Connect(ctx, connection.Settings)
		if err != nil {
			return err
		}
		defer cluster.Close()

		finish := func() error { return nil }
		if *list != "" {
			if o.Each, finish, err = listFindings(*list, out); err != nil {
				return err
			}
		}
		if *list == "-" {
			out = cmd.ErrOrStderr()
			signal.Ignore(syscall.SIGPIPE) // or `| head` would kill it before it has removed its files
		}
		report, err := verify.Run(ctx, cluster, join, o)
		switch unfinished := finish(); {
		case err != nil && ctx.Err() != nil:
			return errors.New("interrupted, so there is no verdict")
		case err != nil:
			return blameCall(err)
		case unfinished != nil:
			return unfinished
		case *asJSON:
			err = printJSON(out, report)
		default:
			_, err = io.WriteString(out, verifyText(report, *list != ""))
		}
		if err == nil && report.Verdict != verify.Right {
			return errFinding
		}
		return err
	})
	return cmd
}

// listFindings writes each finding as it is made, since all of them may not fit in memory.
func listFindings(path string, stdout io.Writer) (each func(verify.Finding) error, finish func() error, err error) {
	explain := func(err error) error {
		if err != nil {
			return fmt.Errorf("cannot write the findings: %w; give --list another file", err)
		}
		return nil
	}
	buffer, closeFile := bufio.NewWriter(stdout), func() error { return nil }
	if path != "-" {
		file, err := os.Create(path)
		if err != nil {
			return nil, nil, callError{explain(err)}
		}
		buffer, closeFile = bufio.NewWriter(file), file.Close
	}
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	return func(f verify.Finding) error { return explain(encoder.Encode(f)) },
		func() error { return explain(errors.Join(buffer.Flush(), closeFile())) }, nil
}
