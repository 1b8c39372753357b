package simulation

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

// A task is an instance's copy of one, from a recovery until it is stopped.
type activeTask struct {
	taskID
	in      *instance
	active  bool // or else a standby
	process *process

	tails  []*tail
	feeds  []*feed
	engine *task.Task // nil until it has recovered
}

// A tail is a store that follows its changelog.
type tail struct {
	log       *partition
	store     *state.Store
	next, end int64
}

// A feed is a task's place in an input.
type feed struct {
	log  *partition
	next int64
}

func (t *activeTask) dirty() bool { return t.engine != nil && t.engine.Dirty() }

// current reports whether the stores lack nothing that can be read.
func (t *activeTask) current() bool {
	return t.engine != nil || !t.active && t.tails != nil && !slices.ContainsFunc(t.tails, (*tail).readable)
}

func (t *tail) readable() bool { return t.log.readable(t.next) }

func (t *activeTask) run() {
	from := t.survey()
	t.openStores()
	t.replay()
	t.wire(from)
	for t.work() {
		continue
	}
	// Only the checkpoint can tell a loss from the purge of a successor.
	t.in.count("position purged under a zombie")
	t.in.inLoop(nil, func() {
		t.in.stop(func(other *activeTask) bool { return other == t })
		t.in.startTasks()
	})
}

// survey returns the task's last checkpoint, once its last owner's transaction
// has ended.
func (t *activeTask) survey() (from task.Checkpoint) {
	in := t.in
	starts := map[string]int64{}
	for _, input := range t.sub.Inputs {
		starts[input.Topic] = in.broker.topics[input.Topic][t.Partition].start
	}
	in.pause()
	log, key := in.meta(), meta.TaskKey(t.sub, t.Partition)
	end := log.end
	in.await(func() bool { return log.stable() >= end })
	for _, e := range slices.Backward(log.decided(0)) {
		if string(e.Key) == key && !e.aborted() {
			from = *e.checkpoint
			break
		}
	}
	from.Offsets = maps.Clone(from.Offsets)
	if from.Offsets == nil {
		from.Offsets = map[string]int64{}
	}
	in.pause()
	if !t.active {
		return from
	}
	for _, input := range t.sub.Inputs {
		if next, start := from.Offsets[input.Topic], starts[input.Topic]; next < start {
			in.must(fmt.Errorf("data is gone: the checkpoint is at %d of %s, which starts at %d", next, input.Topic, start))
		}
	}
	in.allowPurge(t.taskID, from)
	return from
}

func (t *activeTask) openStores() {
	in := t.in
	for _, spec := range t.sub.Stores {
		store, err := in.disk.Store(spec.Name, t.Partition)
		in.must(err)
		log := in.broker.topics[spec.Changelog][t.Partition]
		changelog := state.Changelog{ID: spec.Changelog, Start: log.horizon, End: log.end, DeleteRetention: math.MaxInt64}
		if in.bug == horizonIgnored {
			changelog.Start = 0
		}
		next, err := store.Resume(changelog)
		in.must(err)
		in.note("resumes %s at %d of %d, active %t", log.name, next, log.end, t.active)
		if next > 0 && next < log.end-1 {
			in.count("store resumed from behind")
		}
		if in.bug == restoreStopsAtOpenTransaction {
			changelog.End = log.stable()
		}
		t.tails = append(t.tails, &tail{log, store, next, changelog.End})
	}
}

// replay returns when an active task's stores have caught up. A standby's never does.
func (t *activeTask) replay() {
	for !t.active || slices.ContainsFunc(t.tails, func(tail *tail) bool { return tail.next < tail.end }) {
		t.in.await(func() bool { return slices.ContainsFunc(t.tails, (*tail).readable) })
		for _, tail := range t.tails {
			if records := tail.log.fetch(tail.next, t.in.portion()); len(records) > 0 {
				t.in.must(tail.apply(records))
				t.in.note("replays %s up to %d", tail.log.name, tail.next)
			}
		}
	}
}

func (t *tail) apply(records []task.Record) error {
	t.next = records[len(records)-1].Offset + 1
	err := t.store.Restore(func(yield func(key, value []byte) bool) {
		for _, r := range records {
			if !r.Control && !yield(r.Key, r.Value) {
				return
			}
		}
	}, t.next)
	if t.next >= max(t.end, t.log.stable()) {
		t.store.CaughtUp(t.next)
	}
	return err
}

// portion returns how many records a fetch brings.
func (w *world) portion() int { return 1 << w.random.IntN(7) }

func (t *activeTask) wire(from task.Checkpoint) {
	in := t.in
	in.writers++
	env := task.Env{
		Partitions: in.counts, Limits: in.limits, Stores: map[string]*state.Store{}, CacheBytes: 1 << 20, KeyHeaders: &in.keyHeaders,
		WriterID: binary.BigEndian.AppendUint64(nil, in.writers),
		Wait:     func(cause error, _ int) error { return cause },
	}
	if in.chance(4) {
		env.CacheBytes = 0
	}
	for i, spec := range t.sub.Stores {
		env.Stores[spec.Name] = t.tails[i].store
	}
	for _, input := range t.sub.Inputs {
		t.feeds = append(t.feeds, &feed{in.broker.topics[input.Topic][t.Partition], from.Offsets[input.Topic]})
	}
	in.note("runs from %v %v", from.Offsets, from.Rows)
	wired, err := task.NewTask(t.sub, t.Partition, env, from)
	in.must(err)
	if old := in.retired[t.taskID]; old != nil && len(from.Rows) == 0 {
		wired = old
	}
	delete(in.retired, t.taskID)
	t.engine = wired
}

// work fetches and processes a little. It is false if a position is out of range.
func (t *activeTask) work() bool {
	in := t.in
	purged := func(f *feed) bool { return f.next < f.log.start }
	in.await(func() bool {
		return t.engine.Ready() || slices.ContainsFunc(t.feeds, func(f *feed) bool { return purged(f) || f.log.readable(f.next) })
	})
	if slices.ContainsFunc(t.feeds, purged) {
		return false
	}
	for i, f := range t.feeds {
		if records := f.log.fetch(f.next, in.portion()); len(records) > 0 && !in.chance(4) {
			f.next = records[len(records)-1].Offset + 1
			t.engine.Feed(i, records, false)
			in.note("fetches %s up to %d", f.log.name, f.next)
		}
	}
	if t.engine.Ready() && in.broker.running[in.name] != nil {
		in.count("processing during a commit")
	}
	patience := in.portion()
	in.must(t.engine.Run(func(int) bool { return !in.chance(patience) }))
	return true
}
