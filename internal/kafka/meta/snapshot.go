package meta

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/task"
)

// SnapshotEvery is the least number of offsets between two snapshots.
const SnapshotEvery = 4096

const snapshotKey = "manifest/snapshot"

// A snapshot repeats what the topic holds before an offset, so that a reader can
// start there. Its entry has the manifest too. Compaction would not do instead: it
// keeps every transaction marker for delete.retention.ms, and lowering that lets a
// replica that was down for longer miss an abort.
//
// It follows from the committed log alone, so any instance may write it at any time.
type snapshot struct {
	Next        int64                      `json:"next"`
	Horizons    map[string]Horizon         `json:"horizons,omitempty"`
	Checkpoints map[string]task.Checkpoint `json:"checkpoints,omitempty"`
}

// Snapshot returns contents that were read committed as a record for the meta
// topic, or nil if the last snapshot is recent enough.
func (c Contents) Snapshot(topic string) *kgo.Record {
	if c.Manifest == nil || c.Next-c.snapshotAt < int64(max(SnapshotEvery, 4*len(c.Checkpoints))) {
		return nil
	}
	return entry{Manifest: c.Manifest, Snapshot: &snapshot{c.Next, c.Horizons, c.Checkpoints}}.record(topic, snapshotKey)
}
