package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/streams/embedded"
)

// compactDefault is the setting under which Kafka Streams loses children.
var compactDefault = map[string]string{
	"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0.01", "delete.retention.ms": "100",
}

// demo generates input on an embedded broker, runs the job on it, and checks
// every family against a batch computation.
func demo(ctx context.Context, o options, out io.Writer) error {
	cluster, err := embedded.Start(embedded.Config{})
	if err != nil {
		return err
	}
	defer cluster.Close()
	if o.config.StateDir, err = os.MkdirTemp("", "parentchild-demo-"); err != nil {
		return err
	}
	defer os.RemoveAll(o.config.StateDir)
	o.cluster.Registry.URL, o.cluster.Brokers = cluster.RegistryURL(), cluster.Brokers()
	o.config.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	given := o.config.TopicConfig
	o.config.TopicConfig = maps.Clone(compactDefault)
	maps.Copy(o.config.TopicConfig, given)

	app, err := newApp(o)
	if err != nil {
		return err
	}
	defer app.closeServer()
	input, err := generate(ctx, o, out)
	if err != nil {
		return err
	}
	defer input.Close()

	fmt.Fprintf(out, "\nJoining in the %s style, with cleanup.policy=%s as the default for internal topics.\n", o.style, o.config.TopicConfig["cleanup.policy"])
	fmt.Fprintln(out, "This broker has no log cleaner; \"make integration\" runs the same against Kafka's.")
	running, stop := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	go func() {
		defer stop()
		stopped <- app.Run(running)
	}()
	err = check(running, input, out)
	if err == nil && app.url != "" {
		fmt.Fprintf(out, "\nThe status page is at %s until you interrupt the demo.\n", app.url)
		<-running.Done()
	}
	stop()
	return cmp.Or(<-stopped, err)
}

// check waits until the output is right, for at most ten minutes, and shows some of it.
func check(ctx context.Context, input *workload.Job, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	began := time.Now()
	var bar *progressbar.ProgressBar
	report, err := input.Await(ctx, func(r workload.Report) {
		if bar == nil {
			bar = newBar(out, "children in place", r.Children)
		}
		_ = bar.Set(r.Children - r.LostChildren - r.StaleChildren)
	})
	if err != nil {
		return err
	}
	took := time.Since(began)

	family, err := input.Sample(ctx)
	if err != nil {
		return err
	}
	sample, err := json.MarshalIndent(family, "", "  ")
	fmt.Fprintf(out, "\nOne family, as it was read back from the output:\n%s\n\n%v\nJoined and checked %d records in %.1f s.\n", sample, report, input.Len(), took.Seconds())
	return err
}

func generate(ctx context.Context, o options, out io.Writer) (*workload.Job, error) {
	spec := workload.Typical(o.demoChildren)
	spec.InsertsAndEdits = o.style == "stream"
	var bar *progressbar.ProgressBar
	input, err := workload.New(ctx, workload.Config{
		Brokers: o.cluster.Brokers, RegistryURL: o.cluster.Registry.URL, Prefix: o.prefix, Spec: spec,
		Progress: func(loaded, _ int) { _ = bar.Set(loaded) },
	})
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(out, "Generating %d children of %d parents, and changes to a tenth of them.\n", spec.Children, spec.Parents)
	bar = newBar(out, "records written ", input.Len())
	if err := input.LoadAll(ctx); err != nil {
		input.Close()
		return nil, err
	}
	return input, nil
}

func newBar(out io.Writer, what string, total int) *progressbar.ProgressBar {
	return progressbar.NewOptions(max(total, 1),
		progressbar.OptionSetWriter(out), progressbar.OptionSetDescription(what), progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(30), progressbar.OptionSetPredictTime(false), progressbar.OptionThrottle(200*time.Millisecond),
		progressbar.OptionOnCompletion(func() { fmt.Fprintln(out) }))
}
