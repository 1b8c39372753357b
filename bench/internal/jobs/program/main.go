package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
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

type options struct {
	config                  streams.Config
	registry, prefix, style string
}

func parseFlags(args []string) (o options, err error) {
	names := strings.Join(slices.Sorted(maps.Keys(styles)), ", ")
	flags := pflag.NewFlagSet("program", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringSliceVar(&o.config.Brokers, "brokers", nil, "Kafka's addresses, as `host:port,...`")
	flags.StringVar(&o.registry, "registry", "", "the Schema Registry's `URL`")
	flags.StringVar(&o.prefix, "prefix", "", "what the topics' names start with")
	flags.StringVar(&o.style, "style", "", "the `job`: "+names)
	flags.StringVar(&o.config.AppID, "app-id", "", "instances with the same `id` share the work (default <prefix><style>)")
	flags.StringVar(&o.config.StateDir, "state-dir", "", "the `directory` for the stores (default weir in the user's cache directory)")
	settings := flags.StringArray("topic-config", nil, "a default for internal topics, as `name=value`; may be repeated")
	memory := flags.Uint32("memory", 0, "the memory budget in `MiB` (default weir's)")
	if err := flags.Parse(args); err != nil {
		return o, err
	}

	o.config.AppID = cmp.Or(o.config.AppID, o.prefix+o.style)
	o.config.Memory = int64(*memory) << 20
	o.config.TopicConfig = map[string]string{}
	for _, setting := range *settings {
		name, value, ok := strings.Cut(setting, "=")
		if !ok || name == "" {
			return o, fmt.Errorf("--topic-config %q is not name=value, such as min.insync.replicas=2", setting)
		}
		o.config.TopicConfig[name] = value
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case styles[o.style] == nil:
		return o, fmt.Errorf("--style %q is unknown; choose from %s", o.style, names)
	case len(o.config.Brokers) == 0 || o.registry == "":
		return o, errors.New("give both --brokers and --registry")
	}
	return o, nil
}
