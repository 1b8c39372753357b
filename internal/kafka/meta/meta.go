package meta

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// An entry has the oldest format that can say all of it. The second added event time to checkpoints, replays and versions.
const (
	firstFormat = 1
	format      = 2
)

// Topic returns the name of an app's meta topic.
func Topic(appID string) string { return appID + "-meta" }

// OwnKey reports whether a record's key is one that a meta topic has. That tells
// one from another program's topic of the same name.
func OwnKey(key []byte) bool {
	kind, _, found := strings.Cut(string(key), "/")
	return found && (kind == "manifest" || kind == "horizon" || kind == "task" || kind == "replay")
}

// An entry is the value of a record.
type entry struct {
	Format       int                 `json:"format"`
	Manifest     *Manifest           `json:"manifest,omitempty"`
	RetentionGap *RetentionGap       `json:"horizon,omitempty"`
	Checkpoint   *task.Checkpoint    `json:"checkpoint,omitempty"`
	Snapshot     *snapshot           `json:"snapshot,omitempty"`
	Replay       *task.ReplayRequest `json:"replay,omitempty"`
}

func (e entry) record(topic, key string) *kgo.Record {
	e.Format = firstFormat
	if e.hasEventTime() || e.Replay != nil || e.Checkpoint != nil && e.Checkpoint.Replays != nil || e.Manifest != nil && e.Manifest.needsSecondFormat() {
		e.Format = format
	}
	value, _ := json.Marshal(e) // strings and integers always encode
	return &kgo.Record{Topic: topic, Key: []byte(key), Value: value}
}

func (e entry) hasEventTime() bool {
	if e.Snapshot != nil {
		return slices.ContainsFunc(slices.Collect(maps.Values(e.Snapshot.Checkpoints)), func(c task.Checkpoint) bool { return c.Times != nil })
	}
	return e.Checkpoint != nil && e.Checkpoint.Times != nil
}

// CheckpointRecord returns a checkpoint as a record for the meta topic.
func CheckpointRecord(topic, taskKey string, c *task.Checkpoint) *kgo.Record {
	return entry{Checkpoint: c}.record(topic, taskKey)
}

// Contents are the latest entries of a meta topic.
type Contents struct {
	Manifest      *Manifest               // nil if there is none
	RetentionGaps map[string]RetentionGap // by ID
	Checkpoints   map[string]task.Checkpoint
	Replay        *task.ReplayRequest // nil if there has been none
	Next          int64               // the offset up to which they were read

	snapshotAt int64
}

func decode(record *kgo.Record) (e entry, err error) {
	err = json.Unmarshal(record.Value, &e)
	switch {
	case e.Format > format:
		err = fmt.Errorf("it has format %d, and this release knows formats up to %d; run a newer release", e.Format, format)
	case err != nil || e.Format < 1, e.Manifest == nil && e.RetentionGap == nil && e.Replay == nil && (e.Checkpoint == nil || e.Checkpoint.Offsets == nil):
		err = task.ErrMalformed
	case e.Manifest != nil:
		e.Manifest.Graces = plan.CutGraces(e.Manifest.Definitions, e.Manifest.Graces)
		return e, nil
	default:
		return e, nil
	}
	return e, fmt.Errorf("topic %q partition 0 offset %d: %w", record.Topic, record.Offset, err)
}

func (c *Contents) set(key string, e entry) {
	switch {
	case e.Manifest != nil:
		if c.Manifest == nil || e.Manifest.Revision > c.Manifest.Revision {
			c.Manifest = e.Manifest
		}
	case e.Replay != nil:
		c.Replay = e.Replay
	case e.RetentionGap != nil:
		if c.RetentionGaps == nil {
			c.RetentionGaps = map[string]RetentionGap{}
		}
		c.RetentionGaps[e.RetentionGap.ID] = *e.RetentionGap
	default:
		if c.Checkpoints == nil {
			c.Checkpoints = map[string]task.Checkpoint{}
		}
		c.Checkpoints[key] = *e.Checkpoint
	}
}

// SnapshotEvery is the least number of offsets between two snapshots.
const SnapshotEvery = 4096

const snapshotKey = "manifest/snapshot"

// A snapshot repeats what the topic holds before an offset, so that a reader can
// start there. Its entry has the manifest and the request for a replay too. Compaction
// would not do instead: it keeps every transaction marker for delete.retention.ms, and
// lowering that lets a replica that was down for longer miss an abort.
//
// It follows from the committed log alone, so any instance may write it at any time.
type snapshot struct {
	Next          int64                      `json:"next"`
	RetentionGaps map[string]RetentionGap    `json:"horizons,omitempty"`
	Checkpoints   map[string]task.Checkpoint `json:"checkpoints,omitempty"`
}

// Snapshot returns contents that were read committed as a record for the meta
// topic, or nil if the last snapshot is recent enough.
func (c Contents) Snapshot(topic string) *kgo.Record {
	if c.Manifest == nil || c.Next-c.snapshotAt < int64(max(SnapshotEvery, 4*len(c.Checkpoints))) {
		return nil
	}
	return entry{Manifest: c.Manifest, Replay: c.Replay, Snapshot: &snapshot{c.Next, c.RetentionGaps, c.Checkpoints}}.record(topic, snapshotKey)
}
