package released

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
)

const appID = "app"

// A run is the app with all its scenarios, from its start to its stop.
type run struct {
	*cluster
	app    *streams.App
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func (c *cluster) start(s builder, config streams.Config) *run {
	var err error
	s.Builder = topology.New()
	s.registry, err = schemaregistry.Connect(c.registry.URL())
	check(c.t, err)
	for _, scenario := range scenarios {
		scenario.build(&s)
	}
	built, err := s.Build()
	check(c.t, err)

	config.AppID, config.Brokers, config.Workers = appID, c.broker.ListenAddrs(), 4
	config.TopicConfig = map[string]string{"max.message.bytes": recordLimit}
	config.Logger = slog.New(slog.NewTextHandler(c.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	r := &run{cluster: c, done: make(chan struct{})}
	r.app, err = streams.New(built, config)
	check(c.t, err)
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(c.t.Context())
	go func() {
		defer close(r.done)
		r.err = r.app.Run(ctx)
	}()
	c.t.Cleanup(func() { <-r.done })
	return r
}

func (r *run) stop() {
	r.cancel()
	<-r.done
	check(r.t, r.err)
}

// await fails as soon as the app does.
func (r *run) await(what string, cond func() bool) {
	kafkatest.Eventually(r.t, what, func() bool {
		select {
		case <-r.done:
			r.t.Fatalf("the app stopped before %s: %v", what, r.err)
		default:
		}
		return cond()
	})
}

func (c *cluster) feed(s stage) {
	for _, scenario := range scenarios {
		check(c.t, c.client.ProduceSync(c.t.Context(), inputOf(c.t, scenario.input[s])...).FirstErr())
	}
}

// drain waits until the app has committed all of the topics that it reads, but for some.
// The ends are taken after the offsets, so they include what those commits have written.
func (r *run) drain(except ...string) {
	r.await("the input is worked off", func() bool {
		group := r.broker.GroupInfo(appID)
		if group == nil || r.app.Status().NotReady != "" {
			return false
		}
		for _, topic := range r.topicsRead() {
			for _, p := range r.broker.PartitionInfos(topic) {
				if group.Commits[topic][p.Partition].Offset < p.HighWatermark && !slices.Contains(except, topic) {
					return false
				}
			}
		}
		return true
	})
}

func (r *run) topicsRead() (topics []string) {
	for _, step := range r.app.Status().Steps {
		if step.Reads != "" {
			topics = append(topics, step.Reads)
		}
	}
	return topics
}

func isRepartition(topic string) bool { return strings.HasSuffix(topic, "-repartition") }

func isChangelog(topic string) bool { return strings.HasSuffix(topic, "-changelog") }

func changelogOf(store string) string { return appID + "-" + store + "-changelog" }
