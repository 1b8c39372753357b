package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

// run writes the results to stdout and its progress to stderr, and returns the exit code.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	chosen, err := parseCommand(args, stdout)
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	}
	if err != nil {
		fmt.Fprintf(stderr, "bench: %v\nSee --help.\n", err)
		return 2
	}
	if err := chosen(ctx, stdout, stderr); err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		fmt.Fprintf(stderr, "bench: %v\n", err)
		return 1
	}
	return 0
}

// A command is what a command line asks for.
type command func(ctx context.Context, results, progress io.Writer) error

func parseCommand(args []string, help io.Writer) (command, error) {
	if len(args) > 0 {
		switch args[0] {
		case "faults":
			return parseFaults(args[1:], help)
		case "steady", "latency", "idle":
			parse := map[string]func([]string, io.Writer) (options, error){"steady": parseSteady, "latency": parseLatency, "idle": parseIdle}
			o, err := parse[args[0]](args[1:], help)
			return contest(compare).with(o), err
		case "recovery":
			o, err := parseRecoveryOptions(args[1:], help)
			return contest(measureRecovery).with(o), err
		}
	}
	o, err := parseOptions(args, help)
	return contest(compare).with(o), err
}
