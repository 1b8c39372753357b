package main

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/weirstreams/weir/internal/testing/promise"
)

func TestWrongCallExitsWithTwoAndSuggests(t *testing.T) {
	for args, want := range map[string]string{
		"--versin":       "did you mean --version?",
		"frobnicate":     `unknown command "frobnicate"`,
		"help jion":      "join",
		"completion bsh": `unknown command "bsh"`,
		"completion":     "add one of bash",
	} {
		weir(t, strings.Fields(args)...).wantExit(2, want, "--help")
	}
}

func TestVersionAndCompletionAreThere(t *testing.T) {
	weir(t, "--version").wantExit(0, "weir version", "built with go")
	weir(t, "completion", "bash").wantExit(0, "__start_weir")
	weir(t, "__complete", "join", "--on-error", "").wantExit(0, "dead-letter")
	weir(t, "help", "connection").wantExit(0, "--sasl-mechanism", "WEIR_BROKERS")
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	for commands := rootCommand().Commands(); len(commands) > 0; commands = commands[1:] {
		if command := commands[0]; command.Runnable() && command.Name() != "help" && command.Parent().Name() != "completion" {
			weir(t, append(strings.Fields(command.CommandPath())[1:], "--help")...).wantExit(0, "Examples:", "  "+command.CommandPath())
			commands = append(commands, command.Commands()...)
		}
	}
}

func TestTheCommandKeepsItsFlags(t *testing.T) {
	var lines []string
	for commands := rootCommand().Commands(); len(commands) > 0; commands = commands[1:] {
		path := commands[0].CommandPath()
		lines, commands = append(lines, path), append(commands, commands[0].Commands()...)
		commands[0].Flags().VisitAll(func(f *pflag.Flag) {
			line := path + " --" + f.Name
			if f.NoOptDefVal == "" {
				line += " VALUE"
			}
			lines = append(lines, line)
			if f.Shorthand != "" {
				lines = append(lines, path+" -"+f.Shorthand+" is --"+f.Name)
			}
		})
	}
	promise.Keep(t, "weir.txt", lines)
}
