package streams_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/admin"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func (f *fixture) adminClient() *admin.Client {
	f.t.Helper()
	client, err := admin.Connect(f.t.Context(), admin.Config{Brokers: f.Brokers})
	f.check(err)
	f.t.Cleanup(client.Close)
	return client
}

func (f *fixture) replayLetters(options admin.ReplayOptions) *admin.ReplayReport {
	f.t.Helper()
	options.AppID = f.config.AppID
	report, err := f.adminClient().Replay(f.t.Context(), options)
	f.check(err)
	return report
}

func (f *fixture) wantReplay(undecided admin.UndecidedAction, want admin.ReplayCounts) {
	f.t.Helper()
	if got := f.replayLetters(admin.ReplayOptions{Undecided: undecided}); got.ReplayCounts != want || got.Left != 0 || got.Waiting {
		f.t.Fatalf("the replay gives %+v, want %+v", got, want)
	}
}

// tableRefusing copies "in" to "out" as a table, but for the values that have a word.
func (f *fixture) tableRefusing(word string) func(*topology.Builder) {
	return func(b *topology.Builder) {
		ktable.To(ktable.MapValues(ktable.From(b, f.topic("in")), func(_, v string) (string, error) {
			if strings.Contains(v, word) {
				return "", errors.New("not this one")
			}
			return v, nil
		}), f.topic("out"))
	}
}

// failThenStop runs a release that dead-letters some records, and leaves the group empty.
func (f *fixture) failThenStop(define func(*topology.Builder), records ...string) {
	f.t.Helper()
	f.config.OnFailure = deadLetterAll
	f.send("in", records...)
	app := f.start(define)
	app.until("it has drained", f.drained)
	app.stop()
	f.AwaitEmptyGroup(f.t, f.config.AppID)
}

func TestKafkaReplayRepairsATableAndLeavesItsInputAlone(t *testing.T) {
	f := setup(t, 2)
	f.CreateTopic(t, "app-dead-letters", 3)
	f.failThenStop(f.tableRefusing("bug"), "a=1", "a=bug", "b=bug", "b=2", "c=bug", "c", "d=bug,bad", "e=bug")
	if got := f.replayLetters(admin.ReplayOptions{DryRun: true}); got.Left != 5 || got.Letters[f.Prefix+"in"] != 5 {
		t.Fatalf("the dry run gives %+v", got)
	}

	app := f.start(f.tableRefusing("bad"))
	app.until("it is ready", func() bool { return app.Status().CaughtUp })
	f.wantReplay(admin.KeepUndecided, admin.ReplayCounts{Replayed: 2, Superseded: 2, Failed: 1})
	app.reaches("out", map[string]string{"a": "bug", "b": "2", "e": "bug"})
	app.logs("replayed dead letters")
	app.until("the status has the replay", func() bool {
		var done int64
		for _, task := range app.Status().Tasks {
			for _, r := range task.Replays {
				if r.Done && r.Left == 0 {
					done += r.Replayed + r.Superseded + r.Failed
				}
			}
		}
		return done == 5
	})
	f.wantReplay(admin.KeepUndecided, admin.ReplayCounts{Failed: 1})
	app.stop()
	if in, out := len(f.read("in")), len(f.read("out")); in != 8 || out > 5 {
		t.Errorf("the input has %d records and the output %d", in, out)
	}
}

func TestKafkaReplayIsExactAcrossAbortsRestartsAndRebalances(t *testing.T) {
	const events = 3000
	f := setup(t, 4)
	var calls atomic.Int64
	copying := func(fixed bool) func(*topology.Builder) {
		return func(b *topology.Builder) {
			kstream.To(kstream.MapValues(kstream.From(b, f.topic("in")), func(_, v string) (string, error) {
				if !fixed {
					return "", errors.New("a bug")
				}
				calls.Add(1)
				time.Sleep(2 * time.Millisecond) // so that the faults fall within the replay
				return v, nil
			}), f.topic("out"))
		}
	}
	var want []string
	for i := range events {
		want = append(want, fmt.Sprintf("k%d=%d", i%50, i))
	}
	f.failThenStop(copying(false), want...)
	if got := f.replayLetters(admin.ReplayOptions{}); !got.Waiting || got.Left != events {
		t.Fatalf("with no instance, the replay gives %+v", got)
	}

	aborts, losesReply := &trap{request: kmsg.TxnOffsetCommit}, &trap{request: kmsg.EndTxn}
	f.config.InstanceID, f.config.CommitInterval, f.config.ClientOptions = "one", 50*time.Millisecond, []kgo.Opt{dialInto(aborts, losesReply)}
	cut := f.start(copying(true))
	cut.until("some are committed", func() bool { return len(f.read("out")) > 0 })
	aborts.arm(func() bool {
		cut.cancel()
		request := kmsg.NewPtrInitProducerIDRequest()
		request.TransactionalID, request.TransactionTimeoutMillis = new(f.config.AppID+"/one"), 10_000
		_, _ = request.RequestWith(t.Context(), f.Client) // it aborts the transaction, whatever it answers
		return false
	})
	<-cut.done
	if committed := len(f.read("out")); committed == events || calls.Load() == int64(committed) {
		t.Fatalf("the abort undid nothing, with %d committed", committed)
	}

	f.config.StateDir = t.TempDir()
	losesReply.arm(func() bool { return true })
	first, before := f.start(copying(true)), calls.Load()
	first.until("it goes on", func() bool { return calls.Load() > before })
	f.config.InstanceID, f.config.StateDir = "", t.TempDir()
	second := f.start(copying(true))
	second.until("each has tasks", func() bool { return f.busyMembers() == 2 })
	f.send("in", "live=1")
	f.replayLetters(admin.ReplayOptions{}) // which takes the place of the one under way
	second.stop()
	first.until("it has drained", f.drained)
	f.wantReplay(admin.KeepUndecided, admin.ReplayCounts{})
	first.stop()

	got, want := strings.Fields(f.history("out")), append(want, "live=1")
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the output has %d records, want each of %d once", len(got), len(want))
	}
}

func TestKafkaReplayDoesNotGuessOnceTheLaterRecordsHaveExpired(t *testing.T) {
	f := setup(t, 1)
	f.failThenStop(f.tableRefusing("bug"), "a=bug", "a=2", "b=bug")
	var below kadm.Offsets
	below.AddOffset(f.Prefix+"in", 0, 2, -1)
	deleted, err := f.Admin.DeleteRecords(t.Context(), below)
	f.check(errors.Join(err, deleted.Error()))

	app := f.start(f.tableRefusing("bad"))
	app.until("it is ready", func() bool { return app.Status().CaughtUp })
	f.wantReplay(admin.KeepUndecided, admin.ReplayCounts{Undecided: 1, Replayed: 1})
	f.wantReplay(admin.SkipUndecided, admin.ReplayCounts{Superseded: 1})
	app.stop()
	f.wantHistory("out", "a=2 b=bug")
}

func TestKafkaAReplayThatStopsTheAppCanBeCancelledAndLosesNoLetter(t *testing.T) {
	f := setup(t, 1)
	f.failThenStop(f.tableRefusing("bug"), "a=bug")
	f.replayLetters(admin.ReplayOptions{})
	f.config.OnFailure.UserError = streams.Stop
	err := f.start(f.tableRefusing("bug")).fails("the dead letter of topic", "offset 0", "not this one", "weir replay --cancel --app-id "+f.config.AppID)
	if strings.Contains(err.Error(), "--reset-offsets") {
		t.Errorf("the error advises to move an offset: %v", err)
	}

	f.check(f.adminClient().CancelReplay(t.Context(), f.config.AppID))
	f.send("in", "b=1")
	app := f.start(f.tableRefusing("bug"))
	app.reaches("out", map[string]string{"b": "1"})
	app.stop()

	app = f.start(f.tableRefusing("bad"))
	app.until("it is ready", func() bool { return app.Status().CaughtUp })
	f.wantReplay(admin.KeepUndecided, admin.ReplayCounts{Replayed: 1})
	app.stop()
}

func TestKafkaReplayLeavesOutOtherAppsLettersAndThoseFromBeforeAReset(t *testing.T) {
	f := setup(t, 1)
	shared := streams.FailurePolicy{UserError: streams.DeadLetter, Undecodable: streams.DeadLetter, DeadLetterTopic: f.Prefix + "rejects"}
	var seen sync.Map
	start := func(id string, values serde.Serde[string]) *run {
		f.config.AppID, f.config.OnFailure = f.Prefix+id, shared
		app := f.start(func(b *topology.Builder) {
			kstream.ForEach(kstream.From(b, topology.NewTopic(f.Prefix+"in", serde.String(), values)), func(_, _ string) error {
				if _, again := seen.LoadOrStore(id, true); again {
					t.Errorf("app %s has the record twice", id)
				}
				return nil
			})
		})
		app.until("it has drained", func() bool { return f.drained() && app.Status().CaughtUp })
		return app
	}
	f.send("in", "k=garbage")
	start("reset", picky{serde.String()}).stop()
	f.AwaitEmptyGroup(t, f.config.AppID)
	client := f.adminClient()
	plan, err := client.PlanReset(t.Context(), f.config.AppID)
	f.check(err)
	f.check(client.Reset(t.Context(), plan))
	start("other", picky{serde.String()}).stop()

	for id, want := range map[string]admin.ReplayCounts{"reset": {}, "other": {Replayed: 1}} {
		app := start(id, serde.String())
		f.wantReplay(admin.KeepUndecided, want)
		app.stop()
	}
}

func TestKafkaReplayCountsAHeldKeysLetterAndLeavesItAlone(t *testing.T) {
	f := setup(t, 1)
	f.failThenStop(func(b *topology.Builder) {
		counts := kstream.Count(kstream.GroupByKey(kstream.From(b, f.topic("in")), "by-key"), "counts")
		ktable.To(ktable.MapValues(counts, func(string, int64) (string, error) { return "", errors.New("a bug") }), f.topic("out"))
	}, "k=1")
	if got := f.replayLetters(admin.ReplayOptions{}); got.ReplayCounts != (admin.ReplayCounts{NoRecord: 1}) || got.Left != 0 {
		t.Errorf("the replay gives %+v", got)
	}
}
