package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "releases:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	var config streams.Config
	pflag.StringSliceVar(&config.Brokers, "brokers", nil, "Kafka's addresses, as `host:port,...`")
	registryURL := pflag.String("registry", "", "the Schema Registry's `URL`")
	prefix := pflag.String("prefix", "", "what the topics' names start with")
	style := pflag.String("style", "first", "the `release`")
	pflag.StringVar(&config.AppID, "app-id", "", "Config.AppID")
	pflag.StringVar(&config.StateDir, "state-dir", "", "Config.StateDir")
	pflag.StringToStringVar(&config.TopicConfig, "topic-config", nil, "a default for internal topics, as `name=value`; may be repeated")
	memory := pflag.Uint32("memory", 0, "the memory budget in `MiB` (default weir's)")
	pflag.Parse()
	config.Memory = int64(*memory) << 20

	declare := releases[*style]
	if declare == nil {
		return fmt.Errorf("--style %q is unknown; choose from %v", *style, slices.Sorted(maps.Keys(releases)))
	}
	registry, err := schemaregistry.Connect(*registryURL)
	if err != nil {
		return err
	}
	b := topology.New()
	declare(job{b, *prefix, registry})
	plan, err := b.Build()
	if err != nil {
		return err
	}
	app, err := streams.New(plan, config)
	if err != nil {
		return err
	}
	return app.Run(ctx)
}
