package streams_test

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

// countedTwo leaves a stopped app that has counted two records in one partition.
func countedTwo(t *testing.T) *fixture {
	f := setup(t, 1)
	f.send("in", "a=x", "b=x")
	app := f.start(f.counting)
	app.reaches("out", map[string]string{"x": "2"})
	app.stop()
	return f
}

func wantIs(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("%v does not wrap %q", err, target)
	}
}

func (f *fixture) deleteRecords(topic string, below int64) {
	f.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(f.Prefix+topic, 0, below, -1)
	var refusal error
	// A log takes up a new policy a moment after the broker reports it.
	kafkatest.Eventually(f.t, "the topic's policy allows deleting", func() bool {
		responses, err := f.Admin.DeleteRecords(f.t.Context(), offsets)
		f.check(err)
		refusal = responses.Error()
		return !errors.Is(refusal, kerr.PolicyViolation)
	})
	f.check(refusal)
}

func TestKafkaExpiredGroupOffsetsDoNotMakeItCountAgain(t *testing.T) {
	f := countedTwo(t)
	f.DeleteGroup(t, f.config.AppID)
	f.send("in", "c=y")
	app := f.start(f.counting)
	app.reaches("out", map[string]string{"x": "2", "y": "1"})
	app.stop()
}

func TestKafkaAnOffsetMovedBackUnderStateIsRefused(t *testing.T) {
	f := countedTwo(t)
	f.moveOffset("in", 0)
	wantIs(t, f.start(f.counting).fails("was moved from 2 to 0", "--to-offset 2"), streams.ErrIncompatible)

	f.moveOffset("in", 2)
	f.send("in", "c=x")
	app := f.start(f.counting)
	app.reaches("out", map[string]string{"x": "3"})
	app.stop()
}

func TestKafkaAnOffsetMovedOnARepartitionTopicIsRefused(t *testing.T) {
	f := countedTwo(t)
	f.moveOffset("app-by-value-repartition", 99)
	wantIs(t, f.start(f.counting).fails("app-by-value-repartition", "was moved", "--to-offset 4"), streams.ErrIncompatible)

	f.moveOffset("app-by-value-repartition", 4)
	f.start(f.counting).counts(3)
}

func TestKafkaAStatelessAppMayBeRewound(t *testing.T) {
	f := setup(t, 1)
	copying := func(b *topology.Builder) { kstream.To(kstream.From(b, f.topic("in")), f.topic("out")) }
	f.send("in", "a=1", "b=2")
	for _, want := range []string{"a=1 b=2", "a=1 b=2 b=2"} {
		app := f.start(copying)
		app.reaches("out", map[string]string{"a": "1", "b": "2"})
		app.stop()
		if got := f.history("out"); got != want {
			t.Fatalf("the output is %q, want %q", got, want)
		}
		f.moveOffset("in", 1)
	}
}

func TestKafkaInputThatExpiredUnreadStopsTheApp(t *testing.T) {
	f := countedTwo(t)
	f.send("in", "c=x", "d=x")
	f.deleteRecords("in", 3)
	wantIs(t, f.start(f.counting).fails(f.Prefix+`in" partition 0 no longer has offset 2`, "--to-offset 3"), streams.ErrDataLoss)

	f.moveOffset("in", 3)
	app := f.start(f.counting)
	app.reaches("out", map[string]string{"x": "3"})
	app.stop()
}

func TestKafkaAGapIsNoticedInAPartitionThatWasEmpty(t *testing.T) {
	f := setup(t, 1)
	app := f.start(f.counting)
	app.reaches("out", nil)
	app.stop()
	f.send("in", "a=x", "b=x")
	f.deleteRecords("in", 1)
	wantIs(t, f.start(f.counting).fails("no longer has offset 0"), streams.ErrDataLoss)
}

func TestKafkaAFirstRunStartsWhereTheInputDoes(t *testing.T) {
	f := setup(t, 1)
	f.send("in", "a=x", "b=x")
	f.deleteRecords("in", 1)
	app := f.start(f.counting)
	app.reaches("out", map[string]string{"x": "1"})
	app.stop()
}

func TestKafkaUnreadRepartitionRecordsThatAreGoneStopTheApp(t *testing.T) {
	f := countedTwo(t)
	f.send("app-by-value-repartition", "k=unread")
	f.deleteRecords("app-by-value-repartition", -1)
	wantIs(t, f.start(f.counting).fails(`app-by-value-repartition" partition 0 no longer has offset`), streams.ErrDataLoss)
}

func TestKafkaAChangelogThatLostItsStartStopsTheApp(t *testing.T) {
	f := countedTwo(t)
	f.set("app-counts-changelog", "cleanup.policy", "delete")
	f.deleteRecords("app-counts-changelog", 1)
	wantIs(t, f.start(f.counting).fails("app-counts-changelog", "were deleted"), streams.ErrDataLoss)
}
