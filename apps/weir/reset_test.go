package main

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// startClickCounter runs the weir app Prefix+"counter" until it has committed a record.
func startClickCounter(t *testing.T, c *kafkatest.Cluster) (id string, stop func()) {
	t.Helper()
	id, clicks := c.Prefix+"counter", c.CreateTopic(t, "clicks", 1)
	if err := c.Client.ProduceSync(t.Context(), &kgo.Record{Topic: clicks, Key: []byte("k"), Value: []byte("v")}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	b := topology.New()
	byUser := kstream.GroupByKey(kstream.From(b, topology.NewTopic(clicks, serde.String(), serde.String())), "by-user")
	ktable.To(kstream.Count(byUser, "totals"), topology.NewTopic(c.Prefix+"counts", serde.String(), serde.Int64()))
	plan, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	app, err := streams.New(plan, streams.Config{AppID: id, Brokers: c.Brokers, StateDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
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
	end := func() { cancel(); running.Wait() }
	t.Cleanup(end)
	kafkatest.Eventually(t, "the app has committed", func() bool {
		offsets, _ := c.Admin.FetchOffsets(t.Context(), id)
		return offsets[clicks][0].At == 1
	})
	return id, func() { end(); c.AwaitEmptyGroup(t, id) }
}

func wantTopicCount(t *testing.T, c *kafkatest.Cluster, want int) {
	t.Helper()
	if listed, err := c.Admin.ListTopics(kadm.WithAuthorizedOps(t.Context())); err != nil || len(listed) != want {
		t.Fatalf("the topics are %v (%v), want %d", listed.Names(), err, want)
	}
}

func TestResetDeletesOnlyWhenTheAppHasStoppedAndTheUserAgrees(t *testing.T) {
	c := kafkatest.Fake(t)
	id, stop := startClickCounter(t, c)
	reset := func(args ...string) *process {
		return weir(t, on(c, append([]string{"reset", "--app-id", id}, args...)...)...)
	}

	reset("--yes").wantExit(1, "the app is running", "stop every instance")
	waiting := reset("--dry-run", "--wait", "2m")
	waiting.until("it waits", func() bool { return waiting.stderr.String() != "" })
	stop()
	waiting.wantExit(0, "topic "+id+"-totals-changelog", "To keep:", "dry run")
	reset().wantExit(2, "no terminal", "--yes")
	if report := decodeReport[resetReport](reset("--dry-run", "--yes", "--json").wantExit(0)); report.Done || len(report.Delete) != 2 {
		t.Errorf("the dry run gives %+v", report)
	}
	wantTopicCount(t, c, 4)

	if report := decodeReport[resetReport](reset("--yes", "--json").wantExit(0)); !report.Done {
		t.Errorf("the reset gives %+v", report)
	}
	wantTopicCount(t, c, 2)
}

func TestResetDeletesItsTopicsSubjectsUnlessItIsToKeepThem(t *testing.T) {
	for _, forbidden := range []bool{false, true} {
		c, registry := kafkatest.Fake(t), srfake.New()
		defer registry.Close()
		id, stop := startClickCounter(t, c)
		stop()
		subject := id + "-totals-changelog-value"
		registry.SeedSchema(subject, 1, 1, sr.Schema{Schema: `"long"`})
		args := []string{"reset", "--brokers", c.Brokers[0], "--registry", registry.URL(), "--app-id", id, "--wait", "1m", "--yes"}
		if forbidden {
			registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if r.Method == http.MethodDelete {
					w.WriteHeader(http.StatusForbidden)
				}
				return r.Method == http.MethodDelete
			})
			weir(t, args...).wantExit(1, subject, "add --keep-subjects")
			wantTopicCount(t, c, 4)
			args = append(args, "--keep-subjects")
		}
		weir(t, args...).wantExit(0, "is reset")
		wantTopicCount(t, c, 2)
		if registry.SubjectExists(subject) != forbidden {
			t.Errorf("with %q, the subject exists: %v", args, !forbidden)
		}
	}
}
