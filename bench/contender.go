package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/weirstreams/weir/internal/checkout"
)

// contender is one program in one style.
type contender struct {
	name    string
	isPeer  bool
	command func(site) []string

	// settings is the part of the command that tunes the program.
	settings func(partitions int) []string
}

// site is where one run takes place.
type site struct {
	*cluster
	prefix     string
	dir        string
	partitions int
	meter      *meter
}

func (s site) appID() string    { return s.prefix + "app" }
func (s site) stateDir() string { return filepath.Join(s.dir, "state") }
func (s site) logPath() string  { return filepath.Join(s.dir, "log") }

// programContenders builds apps/parentchild into dir, unless --program names a binary.
func programContenders(ctx context.Context, o options, dir string) ([]contender, error) {
	if len(o.styles) == 0 {
		return nil, nil
	}
	program := o.program
	if program == "" {
		root, err := checkout.Root()
		if err != nil {
			return nil, fmt.Errorf("%w, or name a binary with --program", err)
		}
		program = filepath.Join(dir, "weir")
		build := exec.CommandContext(ctx, "go", "build", "-C", root, "-o", program, "./apps/parentchild")
		if out, err := build.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("building apps/parentchild: %w\n%s", err, out)
		}
	} else if _, err := exec.LookPath(program); err != nil {
		return nil, fmt.Errorf("--program: %w; give the path of an executable", err)
	}

	var settings []string
	for _, config := range o.topicConfigs {
		settings = append(settings, "--topic-config", config)
	}
	settings = append(settings, o.programArgs...)

	var contenders []contender
	for _, style := range o.styles {
		contenders = append(contenders, contender{
			name:     filepath.Base(program) + " " + style,
			settings: func(int) []string { return settings },
			command: func(s site) []string {
				return append([]string{
					program,
					"--brokers", strings.Join(s.brokers, ","),
					"--registry", s.registry,
					"--app-id", s.appID(),
					"--state-dir", s.stateDir(),
					"--prefix", s.prefix,
					"--style", style,
				}, settings...)
			},
		})
	}
	return contenders, nil
}
