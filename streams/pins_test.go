package streams_test

import (
	"context"
	"errors"
	"maps"
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/admin"
	"github.com/weirstreams/weir/topology"
)

func TestKafkaTheFirstPinOfANameHolds(t *testing.T) {
	f := setup(t, 1)
	b := topology.New()
	f.counting(b)
	built, err := b.Build()
	f.check(err)
	client, err := admin.Connect(t.Context(), admin.Config{Brokers: f.Brokers})
	f.check(err)
	defer client.Close()
	run := func(pins, want map[string]string) error {
		app, err := streams.New(built.WithPins(pins), f.config)
		f.check(err)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		ended := make(chan error, 1)
		go func() { ended <- app.Run(ctx) }()
		kafkatest.Eventually(t, "the app has pinned or stopped", func() bool {
			pinned, err := client.Pinned(t.Context(), f.config.AppID, 0)
			f.check(err)
			return len(ended) > 0 || want != nil && maps.Equal(pinned.Pins, want)
		})
		cancel()
		return <-ended
	}
	f.check(run(map[string]string{"order": "a, b"}, map[string]string{"order": "a, b"}))
	f.check(run(map[string]string{"other": "c"}, map[string]string{"order": "a, b", "other": "c"}))
	err = run(map[string]string{"order": "b, a"}, nil)
	if !errors.Is(err, streams.ErrIncompatible) {
		t.Fatalf("got %v, want a refusal", err)
	}
	wantError(t, err, "a, b", "b, a")
}
