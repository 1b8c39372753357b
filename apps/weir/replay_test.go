package main

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/admin"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// startRefuser runs the app "refuser", which dead-letters the rows of topic "rows" that have a word, until it has caught up.
func startRefuser(t *testing.T, c *kafkatest.Cluster, word string) (stop func()) {
	t.Helper()
	b, text := topology.New(), serde.String()
	ktable.To(ktable.MapValues(ktable.From(b, topology.NewTopic(c.Prefix+"rows", text, text)), func(_, v string) (string, error) {
		if strings.Contains(v, word) {
			return "", errors.New("refused")
		}
		return v, nil
	}), topology.NewTopic(c.Prefix+"accepted", text, text))
	plan, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	app, err := streams.New(plan, streams.Config{
		AppID: "refuser", Brokers: c.Brokers, StateDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler), OnFailure: streams.FailurePolicy{UserError: streams.DeadLetter},
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := app.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	kafkatest.Eventually(t, "the app has caught up", func() bool { return app.Status().CaughtUp })
	return func() { cancel(); running.Wait(); c.AwaitEmptyGroup(t, "refuser") }
}

func TestReplayReportsWhatBecameOfTheLetters(t *testing.T) {
	c := kafkatest.Fake(t)
	rows := c.CreateTopic(t, "rows", 1)
	for _, row := range []string{"a=bug", "b=bug", "b=2", "c=bug,bad"} {
		key, value, _ := strings.Cut(row, "=")
		if err := c.Client.ProduceSync(t.Context(), &kgo.Record{Topic: rows, Key: []byte(key), Value: []byte(value)}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	replay := func(args ...string) *process { return weir(t, on(c, append([]string{"replay"}, args...)...)...) }

	startRefuser(t, c, "bug")()
	replay("refuser", "--dry-run").wantExit(0, "rows  3", "dry run")
	replay("refuser").wantExit(0, "No instance runs", "Letters left: 3")
	replay("--cancel", "--app-id", "refuser").wantExit(0, "cancelled")

	stop := startRefuser(t, c, "bad")
	replay("refuser").wantExit(1, "replayed      1", "superseded    1", "failed again  1")
	stop()

	defer startRefuser(t, c, "nothing")()
	if report := decodeReport[admin.ReplayReport](replay("refuser", "--json").wantExit(0)); report.ReplayCounts != (admin.ReplayCounts{Replayed: 1}) {
		t.Errorf("the last replay gives %+v", report)
	}
	replay("refuser").wantExit(0, "no new dead letters")
}

func TestReplayRefusesWhatItCannotDo(t *testing.T) {
	c := kafkatest.Fake(t)
	id, _ := startClickCounter(t, c)
	weir(t, on(c, "replay", id)...).wantExit(1, "without a topic for dead letters")
	weir(t, on(c, "replay", id+"s")...).wantExit(2, "there is no app", id)
	weir(t, on(c, "replay")...).wantExit(2, "no app is given")
	weir(t, on(c, "replay", id, "--undecided", "guess")...).wantExit(2, "keep, replay and skip")
	weir(t, on(c, "replay", id, "--cancel", "--dry-run")...).wantExit(2, "cancel")
}
