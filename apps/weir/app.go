package main

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/monitor"
	"github.com/weirstreams/weir/topology"
)

// appOptions are those of a command that runs a topology.
type appOptions struct {
	config      streams.Config
	memory      uint32
	topicConfig settingsFlag
	http        string
}

func appFlags(cmd *cobra.Command) *appOptions {
	o := &appOptions{topicConfig: settingsFlag{}}
	flags, policy := cmd.Flags(), &o.config.OnFailure
	flags.StringVar(&o.config.StateDir, "state-dir", "", "the `directory` for the stores (default weir in the user's cache directory)")
	flags.StringVar(&o.config.InstanceID, "instance-id", "", "this instance's lasting `id` (default one kept in the state directory)")
	flags.IntVar(&o.config.Standbys, "standbys", 0, "how many other instances keep a copy of each task's state")
	flags.Uint32Var(&o.memory, "memory", 0, "the memory budget in `MiB` (default 512)")
	flags.IntVar(&o.config.ReplicationFactor, "replication-factor", 0, "of the topics that it creates (default the broker's)")
	flags.Func("topic-config", "a default for internal topics, as `name=value`; may be repeated", o.topicConfig.set)
	changeFlags(cmd, &o.config)
	flags.TextVar(&policy.Undecodable, "on-undecodable", streams.Stop, "the `action` for a record that cannot be read: stop, skip or dead-letter")
	flags.TextVar(&policy.UserError, "on-error", streams.Stop, "the `action` for a row that a filter or a foreign key fails on")
	flags.TextVar(&policy.Oversized, "on-oversized", streams.Stop, "the `action` for a family too large for its topic")
	for _, name := range []string{"on-undecodable", "on-error", "on-oversized"} {
		completeWith(cmd, name, "stop", "skip", "dead-letter")
	}
	flags.StringVar(&policy.DeadLetterTopic, "dead-letter-topic", "", "the `topic` for dead letters (default APP-ID-dead-letters)")
	flags.StringVar(&o.http, "http", "", "serve probes, metrics and a status page at `host:port`")
	return o
}

// changeFlags are those by which an app is rebuilt, or takes another's place.
func changeFlags(cmd *cobra.Command, config *streams.Config) {
	flags := cmd.Flags()
	flags.IntVar(&config.Generation, "generation", 0, "raise this `number` to build everything again, while the last generation serves (default 1)")
	flags.IntVar(&config.InternalPartitions, "internal-partitions", 0, "the partition `count` of the repartition topics that it creates (default that of their inputs)")
	flags.TextVar(&config.ExistingRows, "existing-rows", streams.Refuse, "the `choice` for an output with rows that the app did not write: refuse, take-over or share")
	flags.TextVar(&config.Start, "start", streams.Start{}, "`where` a new app begins in Debezium's topics: earliest, end, a time such as 2026-01-31T12:00:00Z, or group:NAME")
	completeWith(cmd, "existing-rows", "refuse", "take-over", "share")
	completeWith(cmd, "start", "earliest", "end", "group:")
}

type settingsFlag map[string]string

func (s settingsFlag) set(setting string) error {
	name, value, ok := strings.Cut(setting, "=")
	name = strings.TrimSpace(name)
	if !ok || name == "" {
		return errors.New("write name=value, such as min.insync.replicas=2")
	}
	s[name] = strings.TrimSpace(value)
	return nil
}

// flagNames turns the settings that weir's errors name into flags.
var flagNames = strings.NewReplacer(
	"; if that is meant, name it in Config.RetiredOutputs", "",
	"; to start it from now, give it the option topology.FromNow and a new name", "", "; to start it from now, give it the option topology.FromNow", "",
	"Config.Generation (--generation)", "--generation", "Config.Generation", "--generation", "Config.InternalPartitions", "--internal-partitions",
	"Config.ExistingRows set to TakeOver (--existing-rows take-over)", "--existing-rows take-over",
	"Config.ExistingRows (--existing-rows): TakeOver (take-over)", "--existing-rows: take-over", "Share (share)", "share",
	"set Config.Start to the earliest records (--start earliest)", "add --start earliest", "Config.Start names", "--start names",
	"Config.AppID", "--app-id", "a new AppID", "a new --app-id", "Config.Brokers", "--brokers", "Config.InstanceID", "--instance-id",
	"Config.StateDir", "--state-dir", "Config.TopicConfig", "--topic-config", "Config.ReplicationFactor", "--replication-factor",
	"Config.Memory", "--memory", "Config.Standbys", "--standbys", "Config.OnFailure.DeadLetterTopic", "--dead-letter-topic",
	"Config.DeadLetterTopic", "--dead-letter-topic", "Config.Registry", "--registry",
	"SourceOptions.Tables", "--tables", "SourceOptions.Prefix", "--prefix", "SourceOptions.Mode", "--mode", "SourceOptions.AsText", "--as-text",
	"SourceOptions.Retired", "--retire", "SourceOptions.Partitions", "--partitions", "SourceOptions.Parallel", "--parallel",
	"SourceOptions.Exclude", "--exclude", "SourceOptions.Include", "--include",
	"SourceOptions.PollInterval", "--poll-interval", "use mode poll", "use --mode poll",
	"SinkOptions.Topic", "--topic", "SinkOptions.Table", "--table", "SinkOptions.Mode", "--mode")

type appError struct{ error }

func (e appError) Error() string { return flagNames.Replace(e.error.Error()) }
func (e appError) Unwrap() error { return e.error }

func newLogger(asJSON bool) *slog.Logger {
	if asJSON {
		return slog.New(slog.NewJSONHandler(escapingWriter{os.Stderr}, nil))
	}
	return slog.New(slog.NewTextHandler(escapingWriter{os.Stderr}, nil))
}

func (o *appOptions) generation() int { return max(1, o.config.Generation) }

func (o *appOptions) newApp(steps *topology.Topology, appID string, c connection, log *slog.Logger, hooks ...kgo.Opt) (*streams.App, error) {
	config := o.config
	config.AppID, config.Brokers, config.Logger = appID, c.Brokers, log
	config.Memory, config.TopicConfig = int64(o.memory)<<20, o.topicConfig
	security, err := c.ClientOptions()
	if err != nil {
		return nil, err
	}
	config.ClientOptions = slices.Concat(security, hooks)
	app, err := streams.New(steps, config)
	if err != nil {
		return nil, callError{appError{err}}
	}
	return app, nil
}

// run returns nil once ctx has ended and the app has stopped cleanly, or a later generation has taken over.
func (o *appOptions) run(ctx context.Context, steps *topology.Topology, appID string, c connection, log *slog.Logger, hooks ...kgo.Opt) error {
	var traffic prometheus.Collector
	if o.http != "" {
		var metrics kgo.Opt
		metrics, traffic = monitor.ClientMetrics(appID)
		hooks = append(slices.Clip(hooks), metrics)
	}
	app, err := o.newApp(steps, appID, c, log, hooks...)
	if err != nil {
		return err
	}
	report := func(ctx context.Context) { logProgress(ctx, app, log) }
	return runWithStatus(ctx, app.Run, report, o.http, func() (http.Handler, error) { return monitor.Handler(app, traffic) }, log)
}
