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

	"github.com/weirstreams/weir/topology"
)

func main() {
	o, err := parseFlags(os.Args[1:], os.Stdout)
	if errors.Is(err, pflag.ErrHelp) {
		return
	} else if err != nil {
		fmt.Fprintf(os.Stderr, "parentchild: %v\nSee parentchild --help.\n", err)
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	switch {
	case o.plan:
		err = printPlan(ctx, o, os.Stdout)
	case len(o.cluster.Brokers) > 0:
		err = run(ctx, o)
	default:
		err = demo(ctx, o, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "parentchild:", flagNames.Replace(err.Error()))
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	app, err := newApp(o)
	if err != nil {
		return err
	}
	defer app.closeServer()
	return app.Run(ctx)
}

func printPlan(ctx context.Context, o options, out io.Writer) error {
	o.http = "" // the running release may have the port
	app, err := newApp(o)
	if err != nil {
		return err
	}
	plan, err := app.Plan(ctx)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, plan)
	return err
}

func newApp(o options) (*service, error) {
	registry, err := o.cluster.RegistryClient()
	if err != nil {
		return nil, err
	}
	security, err := o.cluster.ClientOptions()
	if err != nil {
		return nil, err
	}
	o.config.Brokers, o.config.ClientOptions = o.cluster.Brokers, append(security, o.config.ClientOptions...)
	b := topology.New()
	styles[o.style](b, topics{prefix: o.prefix, registry: registry})
	plan, err := b.Build()
	if err != nil {
		return nil, err
	}
	return newService(plan, o)
}
