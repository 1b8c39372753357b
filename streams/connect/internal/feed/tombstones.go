package feed

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

// A tombstoneGuard stops a sink before it passes a place where compaction may have removed
// a tombstone of a row that the sink has written. It lasts for one generation.
//
// The cleaner keeps a tombstone for delete.retention.ms after the pass in which it removes
// the key's earlier records. So each partition has a time, caughtUp, before which no such
// pass can have met a tombstone that the sink has yet to read and needs:
//
//  1. When the sink reaches what was the partition's end at some time, that time will do.
//  2. In a first read, so will any time at which the log still has each record that was read.
//  3. Failing those, the timestamp of a record before the sink's position will.
//
// A gap in the offsets is harmless within delete.retention.ms of that time, or if it is only
// an aborted transaction. The time is kept in the metadata of the group's offsets, with
// the lowest retention seen since, as raising that brings no tombstone back.
type tombstoneGuard struct {
	gen *Generation

	retention time.Duration
	sampled   time.Time

	mu         sync.Mutex
	partitions map[int32]*guarded
}

type guarded struct {
	position  int64
	caughtUp  time.Time     // zero if it is not known
	retention time.Duration // the lowest since then
	ahead     []sample      // ends that the position has yet to reach

	// In a first read that began in this generation, at offset first, read counts the records.
	firstRead   bool
	first, read int64

	committed Progress  // the group's last
	stored    time.Time // the caughtUp in that
}

// A sample is where a partition's committed records ended at some time.
type sample struct {
	end       int64
	at        time.Time
	retention time.Duration // the lowest since then
}

const (
	// These have milliseconds, in metadata that is a JSON object.
	caughtUpKey, retentionKey = "caughtUp", "retention"

	// mostSamples bounds the memory of a sink that is far behind.
	mostSamples = 4096
)

func (g *tombstoneGuard) add(claim Claim, start int64) {
	p := &guarded{position: start, retention: g.retention, committed: Progress{claim.Partition, claim.Offset, claim.Metadata}}
	var stored struct {
		CaughtUp  int64 `json:"caughtUp"`
		Retention int64 `json:"retention"`
	}
	_ = json.Unmarshal([]byte(claim.Metadata), &stored) // other metadata has no time
	switch {
	case start == 0 || start == claim.Oldest && start != claim.Offset:
		p.caughtUp, p.firstRead, p.first = time.Now(), true, start
	case stored.CaughtUp > 0 && start >= claim.Offset: // it does not hold for a database that has gone back
		p.caughtUp = time.UnixMilli(stored.CaughtUp)
		p.stored, p.retention = p.caughtUp, min(p.retention, time.Duration(stored.Retention)*time.Millisecond)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.partitions[claim.Partition] = p
}

// stamp notes progress that is about to be committed, and returns its metadata with the time.
func (g *tombstoneGuard) stamp(progress Progress) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	p := g.partitions[progress.Partition]
	if p == nil {
		return progress.Metadata
	}
	p.committed, p.stored = progress, p.caughtUp
	var object map[string]json.RawMessage
	if p.caughtUp.IsZero() || json.Unmarshal([]byte(progress.Metadata), &object) != nil || object == nil {
		return progress.Metadata
	}
	object[caughtUpKey] = fmt.Append(nil, p.caughtUp.UnixMilli())
	object[retentionKey] = fmt.Append(nil, p.retention.Milliseconds())
	text, _ := json.Marshal(object) // it has just been read from JSON
	return string(text)
}

// keepUp samples the partitions' ends if that is due, and commits the times that have moved
// with no commit of the sink's. Its error ends the generation, as that of Commit must.
func (g *tombstoneGuard) keepUp(ctx context.Context) error {
	if len(g.partitions) == 0 || time.Since(g.sampled) < min(max(g.retention/20, time.Second), time.Minute) {
		return nil
	}
	if err := g.readRetention(ctx); err != nil {
		return err
	}
	topic := g.gen.feed.topic.Name
	g.sampled = time.Now()
	ends, err := kafka.ListPartitionOffsets(ctx, g.gen.admin, kafka.LastStable, map[string][]int32{topic: g.gen.partitions})
	if err != nil {
		g.gen.feed.link.Logger.Debug("cannot tell where some partitions end", "cause", err)
	}
	var moved []Progress
	for partition, end := range ends[topic] {
		p := g.partitions[partition]
		if len(p.ahead) < mostSamples {
			p.ahead = append(p.ahead, sample{end, g.sampled, g.retention})
		}
		p.reach(p.position)
		if p.caughtUp.After(p.stored) && p.committed.Offset == p.position && json.Valid([]byte(p.committed.Metadata)) {
			moved = append(moved, p.committed)
		}
	}
	if len(moved) == 0 {
		return nil
	}
	err = g.gen.Commit(ctx, moved...)
	if staleGeneration(err) { // it was refused for certain, and the rebalance ends the generation
		return nil
	}
	return err
}

func (p *guarded) reach(position int64) {
	p.position = position
	for len(p.ahead) > 0 && p.ahead[0].end <= position {
		if p.ahead[0].at.After(p.caughtUp) {
			p.caughtUp, p.retention = p.ahead[0].at, p.ahead[0].retention
		}
		p.ahead, p.firstRead = p.ahead[1:], false
	}
}

func (g *tombstoneGuard) written(batches []Batch) {
	for _, b := range batches {
		p := g.partitions[b.Partition]
		p.read += int64(len(b.Records))
		p.reach(b.Next)
	}
}

func (g *tombstoneGuard) readRetention(ctx context.Context) error {
	f := g.gen.feed
	config := kafka.DescribeConfigs(ctx, g.gen.admin, f.topic.Name)[f.topic.Name]
	switch {
	case acl.Refused(config.Err):
		f.warnOnce.Do(func() {
			f.link.Logger.Warn("cannot tell how long the topic keeps tombstones, and takes it to be Kafka's default of a day", "cause", config.Err)
		})
	case config.Err != nil:
		return config.Err
	}
	g.retention = config.TombstoneRetention()
	for _, p := range g.partitions {
		p.retention = min(p.retention, g.retention)
		for i := range p.ahead {
			p.ahead[i].retention = min(p.ahead[i].retention, g.retention)
		}
	}
	return nil
}

// admit comes before the sink gets the batches.
func (g *tombstoneGuard) admit(ctx context.Context, batches []Batch) error {
	if g.gen.feed.options.AppendOnly || !slices.ContainsFunc(batches, Batch.hasGap) {
		return nil
	}
	if time.Since(g.sampled) > watchEvery {
		g.sampled = time.Time{} // the retention may have been lowered
		if err := g.keepUp(ctx); err != nil {
			return err
		}
	}
	for _, b := range batches {
		safe, err := g.safe(ctx, b)
		if err != nil {
			return err
		}
		if !safe {
			f := g.gen.feed
			return fmt.Errorf("%w: topic %q partition %d was compacted between offsets %d and %d, which lay unread for longer than its delete.retention.ms of %v, "+
				"so the table may have rows whose tombstones are gone. Keep that setting above the longest outage. %s",
				kafka.ErrDataLoss, f.topic.Name, b.Partition, b.From, b.Next, g.partitions[b.Partition].retention, f.options.StartOver)
		}
	}
	return nil
}

func (b Batch) hasGap() bool { return int64(len(b.Records)+b.markers) < b.Next-b.From }

func (g *tombstoneGuard) safe(ctx context.Context, b Batch) (_ bool, err error) {
	p := g.partitions[b.Partition]
	if !b.hasGap() {
		return true, nil
	}
	if p.caughtUp.IsZero() {
		if p.caughtUp, err = g.timeBefore(ctx, b.Partition, b.From); err != nil {
			return false, err
		}
	}
	if time.Since(p.caughtUp) < p.retention {
		return true, nil
	}
	if began := time.Now(); p.firstRead {
		left, err := g.count(ctx, kafka.PartitionRange(g.gen.feed.topic.Name, b.Partition, p.first, b.Next), kgo.ReadCommitted())
		if err != nil {
			return false, err
		}
		if left == p.read+int64(len(b.Records)) {
			p.caughtUp = began
			return true, nil
		}
	}
	whole := kafka.PartitionRange(g.gen.feed.topic.Name, b.Partition, b.From, b.Next)
	whole.Markers = true
	all, err := g.count(ctx, whole, kgo.ReadUncommitted())
	return all == b.Next-b.From, err
}

func (g *tombstoneGuard) count(ctx context.Context, r kafka.Range, level kgo.IsolationLevel) (n int64, err error) {
	err = kafka.ReadRange(ctx, g.gen.feed.link.Options(kgo.FetchIsolationLevel(level)), r, func(records []*kgo.Record) error {
		for _, record := range records {
			if record.Offset < r.End[record.Partition] {
				n++
			}
		}
		return nil
	})
	return n, err
}

// timeBefore returns the timestamp of a record not far before an offset, or 1970 if there is none.
func (g *tombstoneGuard) timeBefore(ctx context.Context, partition int32, offset int64) (time.Time, error) {
	topic, err := g.gen.feed.describe(ctx, g.gen.admin)
	if err != nil {
		return time.Time{}, err
	}
	starts, err := kafka.ListPartitionOffsets(ctx, g.gen.admin, kafka.LogStart, map[string][]int32{topic.Name: {partition}})
	if err != nil {
		return time.Time{}, err
	}
	for oldest, from, step := starts[topic.Name][partition], offset, int64(1); from > oldest; step *= 4 {
		from = max(offset-step, oldest)
		fetched, err := kafka.Fetch{Topic: topic, Partition: partition, From: from}.Do(ctx, g.gen.admin)
		if err != nil {
			return time.Time{}, retry.Kafka(fmt.Errorf("cannot read topic %q partition %d: %w", topic.Name, partition, err))
		}
		for _, r := range slices.Backward(fetched.Records) {
			if r.Offset < offset && r.Timestamp.Before(time.Now()) {
				return r.Timestamp, nil
			}
		}
	}
	return time.UnixMilli(0), nil
}
