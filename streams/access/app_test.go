package access_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/access"
	"github.com/weirstreams/weir/streams/query"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

// A run is an app on its way.
type run struct {
	t      *testing.T
	app    *streams.App
	cancel context.CancelFunc
	done   chan struct{}
	err    error

	mu  sync.Mutex
	log strings.Builder
}

func textTopic(name string) topology.Topic[string, string] {
	return topology.NewTopic(name, serde.String(), serde.String())
}

func copying(prefix string) func(*topology.Builder) {
	return func(b *topology.Builder) {
		kstream.To(kstream.From(b, textTopic(prefix+"in")), textTopic(prefix+"out"))
	}
}

func start(t *testing.T, s access.Settings, config streams.Config, define func(*topology.Builder)) *run {
	t.Helper()
	r := &run{t: t, done: make(chan struct{})}
	b := topology.New()
	define(b)
	plan, err := b.Build()
	check(t, err)
	config.ClientOptions, err = s.ClientOptions()
	check(t, err)
	config.Brokers, config.StateDir = s.Brokers, t.TempDir()
	config.Logger = slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{Level: slog.LevelDebug}))
	if config.StartTimeout == 0 {
		config.StartTimeout = time.Hour // so a failure that a test sees did not come from waiting
	}
	r.app, err = streams.New(plan, config)
	check(t, err)

	var ctx context.Context
	ctx, r.cancel = context.WithCancel(t.Context())
	go func() {
		defer close(r.done)
		r.err = r.app.Run(ctx)
	}()
	t.Cleanup(func() {
		<-r.done
		wantNoSecret(t, r.logged())
		if t.Failed() {
			t.Logf("an app ended with %v, and its log is:\n%s", r.err, r.logged())
		}
	})
	return r
}

// openView gives up long before its StartTimeout, so a failure that a test sees did not come from waiting.
func openView(t *testing.T, s access.Settings, topic string) (*query.View[string, string], error) {
	t.Helper()
	options, err := s.ClientOptions()
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return query.OpenView(ctx, textTopic(topic), query.ViewConfig{
		Brokers: s.Brokers, ClientOptions: options, StartTimeout: time.Hour, Logger: slog.New(slog.DiscardHandler),
	})
}

func (r *run) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

// logged returns the log without the escapes of its quotes.
func (r *run) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.ReplaceAll(r.log.String(), `\"`, `"`)
}

func (r *run) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// until fails the test if the app ends first.
func (r *run) until(what string, cond func() bool) {
	r.t.Helper()
	kafkatest.Eventually(r.t, what, func() bool {
		if r.ended() {
			r.t.Fatalf("the app ended before %s: %v", what, r.err)
		}
		return cond()
	})
}

func (r *run) logs(parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		r.until("it logs "+part, func() bool { return strings.Contains(r.logged(), part) })
	}
}

func (r *run) fails(parts ...string) {
	r.t.Helper()
	kafkatest.Eventually(r.t, "the app fails", r.ended)
	wantError(r.t, r.err, parts...)
}

func (r *run) stop() {
	r.t.Helper()
	r.cancel()
	<-r.done
	check(r.t, r.err)
}
