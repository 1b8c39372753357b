// Package meta reads and writes an app's meta topic, which holds its manifest,
// its changelogs' horizons and each task's checkpoint as JSON. A group's offsets
// expire and changelogs do not, so the checkpoints are the truth about how far the
// app has come.
package meta

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/streams/internal/replay"
	"github.com/weirstreams/weir/streams/internal/retry"
)

const format = 1

// Topic returns the name of an app's meta topic.
func Topic(appID string) string { return appID + "-meta" }

// OwnKey reports whether a record's key is one that a meta topic has. That tells
// one from another program's topic of the same name.
func OwnKey(key []byte) bool {
	kind, _, found := strings.Cut(string(key), "/")
	return found && (kind == "manifest" || kind == "horizon" || kind == "task")
}

// An entry is the value of a record.
type entry struct {
	Format     int                `json:"format"`
	Manifest   *Manifest          `json:"manifest,omitempty"`
	Horizon    *Horizon           `json:"horizon,omitempty"`
	Checkpoint *engine.Checkpoint `json:"checkpoint,omitempty"`
}

func (e entry) record(topic, key string) *kgo.Record {
	e.Format = format
	value, _ := json.Marshal(e) // strings and integers always encode
	return &kgo.Record{Topic: topic, Key: []byte(key), Value: value}
}

// TaskKey returns the key of a task's checkpoints.
func TaskKey(sub *engine.Sub, partition int32) string {
	return fmt.Sprintf("task/%s/%d", sub.Name(), partition)
}

// CheckpointRecord returns a checkpoint as a record for the meta topic.
func CheckpointRecord(topic, taskKey string, c *engine.Checkpoint) *kgo.Record {
	return entry{Checkpoint: c}.record(topic, taskKey)
}

// Contents are the latest entries of a meta topic.
type Contents struct {
	Manifest    *Manifest          // nil if there is none
	Horizons    map[string]Horizon // by ID
	Checkpoints map[string]engine.Checkpoint
}

// A Reader follows a meta topic. It is safe for concurrent use.
type Reader struct {
	Topic   string
	Admin   *kadm.Client
	Options []kgo.Opt // for replay.Read

	mu       sync.Mutex
	next     int64
	contents Contents
}

// Read returns the contents as of the call. If it reads committed records, it
// waits for every transaction that has written a checkpoint to end, so a task's
// last owner has then either committed or lost the chance.
func (r *Reader) Read(ctx context.Context) (Contents, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ends, err := r.Admin.ListEndOffsets(ctx, r.Topic)
	if err == nil {
		err = ends.Error()
	}
	if err != nil {
		return Contents{}, retry.Kafka(fmt.Errorf("cannot find the end of topic %q: %w", r.Topic, err))
	}
	err = replay.Read(ctx, r.Options, &replay.Range{Topic: r.Topic, From: r.next, End: ends[r.Topic][0].Offset}, r.apply)
	return Contents{Manifest: r.contents.Manifest, Horizons: maps.Clone(r.contents.Horizons), Checkpoints: maps.Clone(r.contents.Checkpoints)}, err
}

func (r *Reader) apply(records []*kgo.Record, next int64) error {
	latest := map[string]*kgo.Record{}
	for _, record := range records {
		latest[string(record.Key)] = record
	}
	for _, record := range records { // in order, which decides between rival manifests
		if latest[string(record.Key)] != record {
			continue
		}
		if err := r.contents.set(string(record.Key), record.Value); err != nil {
			return fmt.Errorf("topic %q partition 0 offset %d: %w", r.Topic, record.Offset, err)
		}
	}
	r.next = next
	return nil
}

func (c *Contents) set(key string, value []byte) error {
	var e entry
	switch err := json.Unmarshal(value, &e); {
	case e.Format > format:
		return fmt.Errorf("it has format %d, and this release knows formats up to %d; run a newer release", e.Format, format)
	case err != nil || e.Format < 1:
		return engine.ErrMalformed
	case e.Manifest != nil:
		if c.Manifest == nil || e.Manifest.Revision > c.Manifest.Revision {
			c.Manifest = e.Manifest
		}
	case e.Horizon != nil:
		if c.Horizons == nil {
			c.Horizons = map[string]Horizon{}
		}
		c.Horizons[e.Horizon.ID] = *e.Horizon
	case e.Checkpoint != nil && e.Checkpoint.Offsets != nil:
		if c.Checkpoints == nil {
			c.Checkpoints = map[string]engine.Checkpoint{}
		}
		c.Checkpoints[key] = *e.Checkpoint
	default:
		return engine.ErrMalformed
	}
	return nil
}
