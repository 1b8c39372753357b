package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
)

func main() {
	o, err := parseFlags(os.Args[1:])
	if errors.Is(err, pflag.ErrHelp) {
		return
	} else if err != nil {
		fmt.Fprintf(os.Stderr, "program: %v\nSee --help.\n", err)
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	if err := run(ctx, o); err != nil {
		fmt.Fprintln(os.Stderr, "program:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	registry, err := schemaregistry.Connect(o.registry)
	if err != nil {
		return err
	}
	b := topology.New()
	styles[o.style](job{b, o.prefix, registry})
	plan, err := b.Build()
	if err != nil {
		return err
	}
	app, err := streams.New(plan, o.config)
	if err != nil {
		return err
	}
	return app.Run(ctx)
}
