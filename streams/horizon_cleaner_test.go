//go:build integration

package streams_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
)

func TestKafkaARowWhoseTombstoneWasCleanedAwayStaysGoneOnAnOldDisk(t *testing.T) {
	t.Run("another instance repairs the setting", func(t *testing.T) {
		f, old := tombstoneCleanedAway(t)
		f.lists(t.TempDir(), "c=3", "[2 3]").stop()
		f.lists(old, "d=4", "[2 3 4]").stop()
	})
	t.Run("an administrator repairs it", func(t *testing.T) {
		f, old := tombstoneCleanedAway(t)
		f.config.Manage = streams.NoTopics
		f.administer(f.start(f.listing).fails("--add-config delete.retention.ms=604800000"))
		f.lists(old, "c=3", "[2 3]").stop()
	})
	// The limit of the defence, and the proof that the others would bring the row back.
	t.Run("no instance ever sees the setting", func(t *testing.T) {
		f, old := tombstoneCleanedAway(t)
		f.setAndSee(listsChangelog, "delete.retention.ms", "604800000")
		f.lists(old, "c=3", "[1 2 3]").stop()
	})
}

// tombstoneCleanedAway returns a disk that holds a row of which the changelog has
// no trace left. No instance runs, and the changelog's setting is still too low.
func tombstoneCleanedAway(t *testing.T) (f *fixture, dir string) {
	f, dir = setup(t, 1), t.TempDir()
	f.config.TopicConfig = map[string]string{"segment.ms": "100", "min.cleanable.dirty.ratio": "1"}
	f.send("in", "a=1")
	f.lists(dir, "b=2", "[1 2]").stop()
	f.lists(t.TempDir(), "a", "[2]").stop()
	tombstone := func() bool {
		return slices.ContainsFunc(f.read(listsChangelog), func(r *kgo.Record) bool { return r.Value == nil })
	}
	if !tombstone() {
		t.Fatal("the changelog has no tombstone to lose")
	}

	// In this order, as a tombstone keeps the life that the cleaner first gave it.
	f.setAndSee(listsChangelog, "delete.retention.ms", "1")
	f.set(listsChangelog, "min.cleanable.dirty.ratio", "0")
	roller, err := kgo.NewClient(kgo.SeedBrokers(f.Brokers...), kgo.TransactionalID(f.Prefix+"roller"))
	f.check(err)
	defer roller.Close()
	kafkatest.Eventually(t, "the cleaner has removed the tombstone", func() bool {
		// Only closed segments are cleaned, and only a write closes one.
		roll := &kgo.Record{Topic: f.Prefix + listsChangelog, Key: []byte("roll"), Value: []byte("roll")}
		f.check(errors.Join(roller.BeginTransaction(), roller.ProduceSync(t.Context(), roll).FirstErr(), roller.EndTransaction(t.Context(), kgo.TryAbort)))
		return !tombstone()
	})
	return f, dir
}

func TestKafkaARowWhoseTombstoneLeftTheInputDuringAnOutageIsDeleted(t *testing.T) {
	f := setup(t, 1)
	for _, setting := range [][2]string{{"cleanup.policy", "compact"}, {"delete.retention.ms", "1"}, {"segment.ms", "100"}, {"min.cleanable.dirty.ratio", "0"}} {
		f.set("in", setting[0], setting[1])
	}
	f.send("in", "a=x", "b=y")
	app := f.start(f.countingRows)
	app.reaches("out", map[string]string{"x": "1", "y": "1"})
	app.stop()

	f.send("in", "a")
	kafkatest.Eventually(t, "the cleaner has removed the tombstone", func() bool {
		f.send("in", "c=y") // which closes a segment
		return !slices.ContainsFunc(f.read("in"), func(r *kgo.Record) bool { return string(r.Key) == "a" })
	})
	app = f.start(f.countingRows)
	app.logs("deletions may have been missed")
	app.settles("out", map[string]string{"y": "2"})
	app.stop()
}
