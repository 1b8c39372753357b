package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	command, err := rootCommand().ExecuteContextC(ctx)
	os.Exit(exitCode(command, err))
}

// errFinding ends a command that has reported something wrong with what it looked at.
var errFinding = errors.New("there are findings")

// A callError is a fault in the command line, or in a file that stands for one.
type callError struct{ error }

func (e callError) Unwrap() error { return e.error }

func wrongCall(format string, args ...any) error { return callError{fmt.Errorf(format, args...)} }

// A runError came from a command's work. Any other is cobra's, about the call.
type runError struct{ error }

func (e runError) Unwrap() error { return e.error }

// runs is what every command's RunE is made with.
func runs(work func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := work(cmd, args); err != nil {
			return runError{err}
		}
		return nil
	}
}

func exitCode(cmd *cobra.Command, err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errFinding):
		return 1
	case errors.As(err, new(runError)) && !errors.As(err, new(callError)):
		cmd.PrintErrf("%s: %s\n", cmd.CommandPath(), errorText(err))
		return 1
	}
	cmd.PrintErrf("%s: %s\nSee %[1]s --help.\n", cmd.CommandPath(), errorText(err))
	return 2
}
