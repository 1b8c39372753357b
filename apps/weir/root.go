package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weirstreams/weir/internal/suggest"
)

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "weir",
		Short: "Nest Kafka topics exactly once, and find the loss in stream apps",
		Long: `Nest Kafka topics exactly once, and find the loss in stream apps.

It exits 0 for success, 1 for a failure or a finding, and 2 for a wrong call.`,
		Example: `  weir dev
  weir join --brokers localhost:9092 --registry http://localhost:8081 \
    --parent orders --child order_lines --on order_id --as lines --to orders-full
  weir doctor --brokers localhost:9092`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(escapingWriter{os.Stdout})
	root.SetErr(escapingWriter{os.Stderr})
	root.SetFlagErrorFunc(suggestFlag)
	root.AddCommand(
		devCommand(),
		produceCommand(),
		consumeCommand(),
		joinCommand(),
		verifyCommand(),
		sourceCommand(),
		sinkCommand(),
		doctorCommand(),
		describeCommand(),
		replayCommand(),
		resetCommand(),
		connectionHelp(),
	)
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		command.Flags().SortFlags = false
		// Left alone, these two answer a wrong call with help and success.
		switch command.Name() {
		case "help":
			command.Args = knownCommand
		case "completion":
			command.Example = "  weir completion bash > /etc/bash_completion.d/weir"
			command.RunE = needsSubcommand
		}
	}
	return root
}

func knownCommand(help *cobra.Command, args []string) error {
	_, _, err := help.Root().Find(args)
	return err
}

func needsSubcommand(cmd *cobra.Command, _ []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	return wrongCall("add one of %s", strings.Join(names, ", "))
}

func completeWith(cmd *cobra.Command, flag string, values ...string) {
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "(unknown)"
	}
	return cmp.Or(info.Main.Version, "(devel)") + ", built with " + info.GoVersion
}

func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	if name, ok := suggest.Nearest(unknown.GetSpecifiedName(), names); ok {
		return fmt.Errorf("%w; did you mean --%s?", err, name)
	}
	return err
}
