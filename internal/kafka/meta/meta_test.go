package meta

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/task"
)

func contentsOf(t *testing.T, records ...*kgo.Record) Contents {
	t.Helper()
	latest := latestRecords{}
	for i, r := range records {
		r.Offset, latest[string(r.Key)] = int64(i), r
	}
	contents, err := latest.onTopOf(Contents{}, int64(len(records)))
	if err != nil {
		t.Fatal(err)
	}
	return contents
}

func TestTheFirstOfRivalManifestsCountsAndSurvivesCompaction(t *testing.T) {
	var records []*kgo.Record
	keys := map[string]bool{}
	for _, m := range []Manifest{{Revision: 1, ID: "old"}, {Revision: 2, ID: "first"}, {Revision: 2, ID: "rival"}, {Revision: 1, ID: "late"}} {
		r := m.Record("meta")
		records, keys[string(r.Key)] = append(records, r), true
	}
	if got := contentsOf(t, records...).Manifest.ID; got != "first" {
		t.Errorf("manifest %q counts, want the first of the newest revision", got)
	}
	if len(keys) != len(records) {
		t.Errorf("some manifests share a key: %v", keys)
	}
}

func TestNoOffsetIsSafeUntilEveryGapIsClosed(t *testing.T) {
	opened := func(id string) *kgo.Record { return RetentionGap{ID: id, Changelog: "log"}.Record("meta") }
	closed := func(id string, at int64) *kgo.Record {
		return RetentionGap{ID: id, Changelog: "log", Offsets: map[int32]int64{0: at}}.Record("meta")
	}
	for want, records := range map[int64][]*kgo.Record{
		0:             {RetentionGap{ID: "a", Changelog: "other"}.Record("meta")},
		math.MaxInt64: {opened("a"), opened("b"), closed("a", 5)},
		9:             {opened("a"), opened("b"), closed("b", 9), closed("a", 5)},
	} {
		if got := contentsOf(t, records...).SafeOffset("log", 0); got != want {
			t.Errorf("the retention gap is %d, want %d", got, want)
		}
	}
}

func TestTheLatestRequestForAReplayOutlastsASnapshot(t *testing.T) {
	contents := contentsOf(t, (&Manifest{Revision: 1}).Record("meta"),
		ReplayRecord("meta", &task.ReplayRequest{ID: "first"}), ReplayRecord("meta", &task.ReplayRequest{ID: "last"}))
	contents.Next = SnapshotEvery
	restored, err := latestRecords{snapshotKey: contents.Snapshot("meta")}.snapshot()
	if err != nil || restored.Replay == nil || restored.Replay.ID != "last" {
		t.Errorf("the snapshot has the request %+v (%v)", restored.Replay, err)
	}
}
