package protocol

import (
	"maps"
	"slices"
	"time"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

// A Recovery is what Kafka says about where tasks stand, asked once for all those that
// start together. Its driver makes the Reads, and from then on it does not change.
type Recovery struct {
	Tasks []TaskID // those that are to be active

	Checkpoints map[TaskID]task.Checkpoint // of all the app's tasks
	Retention   Retention
	Group       map[task.TopicPartition]GroupOffset

	layout               Layout
	starts, stable, ends Offsets
}

// Retention says how far a changelog's deletions can be relied on.
type Retention interface {
	// SafeOffset returns the least offset from which a replay meets every deletion.
	SafeOffset(changelog string, partition int32) int64

	// Tombstones returns how long the changelog now keeps one.
	Tombstones(changelog string) time.Duration
}

// A Read is one request of a recovery. A list of offsets goes Into its place.
type Read struct {
	Kind   ReadKind
	Topics []string
	Into   *Offsets
}

// A ReadKind is what a Read asks for.
type ReadKind int

// The kinds.
const (
	ListStarts ReadKind = iota
	ListStable          // up to the first open transaction
	ListEnds            // open transactions included
	ReadMeta            // Checkpoints and Retention, once each transaction that has written a checkpoint has ended
	ReadGroup           // Group, once no transaction holds offsets of the Tasks
)

// Reads returns the requests, whose order matters. No purge that the starts show can be
// ahead of checkpoints that are read after them. And once those are read, the last owners'
// transactions have ended, so the ends include all that they committed.
func (r *Recovery) Reads() []Read {
	inputs := slices.Compact(slices.Sorted(slices.Values(append(r.layout.InputTopics(), r.layout.BackfillTopics()...))))
	return []Read{
		{ListStarts, inputs, &r.starts},
		{Kind: ReadMeta},
		{Kind: ReadGroup},
		{ListStable, inputs, &r.stable},
		{ListEnds, append(r.layout.Changelogs(), inputs...), &r.ends},
	}
}

// Changelog returns what a task's store must be restored from, less the log's identity.
func (r *Recovery) Changelog(id TaskID, store task.Store) state.Changelog {
	return state.Changelog{
		Start: r.Retention.SafeOffset(store.Changelog, id.Partition), End: r.ends[id.In(store.Changelog)], DeleteRetention: r.Retention.Tombstones(store.Changelog),
	}
}

// A Resumption is how an active task goes on.
type Resumption struct {
	From      task.Checkpoint
	Ends      map[string]int64 // how far its inputs' committed records are known to go
	MovedFrom map[string]int64 // the positions that an operator has overruled
	Purge     Purge

	// Dirty says that it must commit even with no input. With no checkpoint, records that
	// expire unread would go unnoticed. And others learn its event time from the group's
	// offsets, which may have expired.
	Dirty bool
}

// A BadPosition is an input in which a task cannot go on.
type BadPosition struct {
	Input      task.Input
	Position   int64
	Start, End int64 // of the partition, which lacks the position
	Backfill   bool  // it is read a second time
	Moved      bool  // or else: to follow an operator's offset would lose records or apply them twice
}

// Resume returns where a task goes on: at its checkpoint, unless an operator has moved the
// group's offset.
func (r *Recovery) Resume(id TaskID) (Resumption, *BadPosition) {
	committed := r.Checkpoints[id]
	s := Resumption{From: committed, Ends: map[string]int64{}, MovedFrom: map[string]int64{}, Purge: purgeBelow(id, committed)}
	s.From.Offsets, s.From.OutputHeaders = map[string]int64{}, r.outputHeaders(id)
	for _, input := range r.layout.Inputs(id) {
		at := id.In(input.Topic)
		next, begun := committed.Offsets[input.Topic]
		if !begun && !input.Repartition {
			next = r.beginning(at)
		}
		if moved, ok := r.Group[at]; ok && moved.Offset != next && moved.setByHand() {
			if input.Repartition || (input.Stateful || id.Sub.Times(input)) && begun && moved.Offset < next {
				return s, &BadPosition{Input: input, Position: next, Moved: true}
			}
			s.MovedFrom[input.Topic], next = next, moved.Offset
		}
		if next < r.starts[at] || next > r.ends[at] {
			return s, &BadPosition{Input: input, Position: next, Start: r.starts[at], End: r.ends[at]}
		}
		s.From.Offsets[input.Topic], s.Ends[input.Topic] = next, r.stable[at]
	}
	s.Dirty = !maps.Equal(s.From.Offsets, committed.Offsets) || id.Sub.GoesByTime()
	return s, r.resumeBackfills(id, &s.From)
}

func (r *Recovery) beginning(at task.TopicPartition) int64 {
	if start, chosen := r.layout.Starts[at]; chosen {
		return start
	}
	return r.starts[at]
}

func (r *Recovery) resumeBackfills(id TaskID, from *task.Checkpoint) *BadPosition {
	saved := from.Backfills
	from.Backfills = map[string]int64{}
	for _, b := range id.Sub.Change.Backfills {
		at := id.In(b.Topic)
		next, begun := saved[b.Name]
		if !begun {
			next = max(r.starts[at], r.beginning(at))
		}
		if from.Stage < b.Stage && !task.BackfillEnded(next) && (next < r.starts[at] || next > r.ends[at]) {
			return &BadPosition{Input: task.Input{Topic: b.Topic}, Position: next, Start: r.starts[at], End: r.ends[at], Backfill: true}
		}
		from.Backfills[b.Name] = next
	}
	return nil
}

// outputHeaders are the task's own, or for an output that it has yet to write to,
// those of another partition. Whoever joins that topic needs one header in all of it.
func (r *Recovery) outputHeaders(id TaskID) map[string][]byte {
	headers := map[string][]byte{}
	for partition := range id.Sub.Tasks(r.layout.Partitions) {
		maps.Copy(headers, r.Checkpoints[TaskID{id.Sub, partition}].OutputHeaders)
	}
	maps.Copy(headers, r.Checkpoints[id].OutputHeaders)
	return headers
}
