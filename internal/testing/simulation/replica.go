package simulation

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

// A replica is an instance's copy of a task, from a recovery until it is stopped.
type replica struct {
	protocol.TaskID
	in      *instance
	active  bool // or else a standby
	process *process
	sealing bool // the loop has asked for its work

	changelogs []*changelog
	feeds      []*feed
	task       *task.Task    // nil until it has recovered
	observed   *task.Sources // the last that it was shown
	barrier    *task.Barrier // whose ends it has asked for
	answered   bool
}

// A changelog is the progress of one store through its own.
type changelog struct {
	log       *partition
	store     *state.Store
	next, end int64
}

// A feed is a task's place in an input, and how far that is known to go.
type feed struct {
	log       *partition
	next, end int64
}

func (r *replica) dirty() bool {
	return r.task != nil && !r.process.ended && !r.sealing && r.task.Dirty()
}

// current reports whether the stores lack nothing that can be read.
func (r *replica) current() bool {
	return r.task != nil || !r.active && r.changelogs != nil && !slices.ContainsFunc(r.changelogs, (*changelog).readable)
}

func (c *changelog) readable() bool { return c.log.readable(c.next) }

func (r *replica) run(from *protocol.Recovery) {
	resume, bad := from.Resume(r.TaskID)
	if bad != nil && r.active {
		r.in.must(fmt.Errorf("data is gone: %+v", *bad))
	}
	r.in.purgeable = append(r.in.purgeable, resume.Purge)
	r.restore(from)
	r.wire(resume)
	for r.step() {
		continue
	}
	r.in.count("position purged under a zombie")
	r.in.tell(func() { r.in.machine.TaskFailed(r.TaskID, protocol.ErrOutOfRange) })
}

// restore returns when an active task's stores have caught up. A standby's never does.
func (r *replica) restore(from *protocol.Recovery) {
	in := r.in
	for _, spec := range r.Sub.Stores {
		store, err := in.disk.Store(spec.Name, r.Partition)
		in.must(err)
		log, described := in.broker.log(r.In(spec.Changelog)), from.Changelog(r.TaskID, spec)
		described.ID = spec.Changelog
		next, err := store.Resume(described)
		in.must(err)
		in.note("resumes %s at %d of %d, active %t", log.name, next, described.End, r.active)
		if next > 0 && next < log.end-1 {
			in.count("store resumed from behind")
		}
		r.changelogs = append(r.changelogs, &changelog{log, store, next, described.End})
	}
	for !r.active || slices.ContainsFunc(r.changelogs, func(c *changelog) bool { return c.next < c.end }) {
		in.await(func() bool { return slices.ContainsFunc(r.changelogs, (*changelog).readable) })
		for _, c := range r.changelogs {
			if records := c.log.fetch(c.next, in.portion()); len(records) > 0 {
				in.must(c.apply(records))
				in.note("replays %s up to %d", c.log.name, c.next)
			}
		}
	}
}

func (c *changelog) apply(records []task.Record) error {
	c.next = records[len(records)-1].Offset + 1
	err := c.store.Restore(func(yield func(key, value []byte) bool) {
		for _, r := range records {
			if !r.Control && !yield(r.Key, r.Value) {
				return
			}
		}
	}, c.next)
	if c.next >= max(c.end, c.log.stable()) {
		c.store.CaughtUp(c.next)
	}
	return err
}

func (r *replica) wire(resume protocol.Resumption) {
	in := r.in
	in.writers++
	env := task.Env{
		Partitions: in.layout.Partitions, Limits: in.limits, Stores: map[string]*state.Store{}, CacheBytes: 1 << 20, Placements: &in.placements, Checked: &in.checked,
		WriterID: binary.BigEndian.AppendUint64(nil, in.writers),
		Wait:     func(cause error, _ int) error { return cause },
	}
	if in.chance(4) {
		env.CacheBytes = 0
	}
	for i, spec := range r.Sub.Stores {
		env.Stores[spec.Name] = r.changelogs[i].store
	}
	for _, input := range r.Sub.Inputs {
		r.feeds = append(r.feeds, &feed{in.broker.log(r.In(input.Topic)), resume.From.Offsets[input.Topic], resume.Ends[input.Topic]})
	}
	in.note("runs from %v %v", resume.From.Offsets, resume.From.Rows)
	wired, err := task.NewTask(r.Sub, r.Partition, env, resume.From)
	in.must(err)
	if resume.Dirty {
		wired.MarkDirty()
	}
	wired.Tick(in.wall)
	r.task = wired
}

// step seals the task, or fetches and processes a little. It is false if a position is
// out of range.
func (r *replica) step() bool {
	in := r.in
	purged := func(f *feed) bool { return f.next < f.log.start }
	in.await(func() bool {
		_, alarm := r.task.Alarm()
		return r.sealing || alarm || r.task.Ready() || r.observed != in.sources || r.answered || r.barrier == nil && r.task.WantsBarrier() ||
			slices.ContainsFunc(r.feeds, func(f *feed) bool { return purged(f) || f.log.readable(f.next) })
	})
	if slices.ContainsFunc(r.feeds, purged) {
		return false
	}
	r.fetch()
	if _, alarm := r.task.Alarm(); alarm {
		in.count("wall-clock timer awaited")
		in.tick()
	}
	r.observed = in.sources
	r.task.Tick(in.wall)
	r.task.Observe(r.observed)
	r.exchangeBarriers()
	if r.sealing && !in.chance(4) {
		r.seal()
		return true
	}
	if r.task.Ready() && in.broker.running[in.name] != nil {
		in.count("processing during a commit")
	}
	turn := in.portion()
	in.must(r.task.Run(func(int) bool { return !in.chance(turn) }))
	return true
}

// fetch may bring an input nothing, and yet show that it has more.
func (r *replica) fetch() {
	for i, f := range r.feeds {
		records := f.log.fetch(f.next, r.in.portion())
		if !r.in.chance(4) {
			f.end = f.log.stable()
		}
		if len(records) == 0 || r.in.chance(4) {
			records = nil
		} else {
			f.next = records[len(records)-1].Offset + 1
			r.in.note("fetches %s up to %d", f.log.name, f.next)
		}
		if len(r.feeds) > 1 && f.next < f.end && records == nil {
			r.in.count("lagging input awaited")
		}
		r.task.Feed(i, records, f.next < f.end)
	}
}

func (r *replica) exchangeBarriers() {
	if r.answered {
		r.in.count("table awaited")
		r.task.AwaitBarrier(r.barrier)
		r.barrier, r.answered = nil, false
	}
	if r.barrier != nil || !r.task.WantsBarrier() {
		return
	}
	r.barrier = r.task.NewBarrier(func(input int) int64 { return r.feeds[input].end })
	r.in.spawn(r.in, r.in.name+" barriers", r.in.speed(), func() {
		r.barrier.Fill(r.in.layout.Partitions, func(at task.TopicPartition) int64 { return r.in.broker.log(at).end })
		r.answered = true
	})
}

func (r *replica) seal() {
	in := r.in
	in.reach(stepSeal)
	budget := 1 << in.random.IntN(6)
	work, err := r.task.Seal(func(int) bool { return !in.chance(budget) })
	in.must(err)
	if r.task.Dirty() {
		in.count("keys left dirty")
	}
	in.note("seals at %v %v", work.Checkpoint.Offsets, work.Checkpoint.Rows)
	taken := false
	in.tell(func() {
		r.sealing, taken = false, true
		in.machine.Sealed(r.TaskID, work)
	})
	in.await(func() bool { return taken })
}

// readRecovery makes the requests of a recovery, and lets the others go on between any two.
func readRecovery(w *world, r *protocol.Recovery) {
	for _, read := range r.Reads() {
		switch read.Kind {
		case protocol.ReadMeta:
			end := w.meta.end
			w.await(func() bool { return w.meta.stable() >= end })
			r.Retention, r.Checkpoints = &w.broker, map[protocol.TaskID]task.Checkpoint{}
			for _, e := range w.meta.decided(0) {
				if e.checkpoint != nil && !e.aborted() {
					r.Checkpoints[e.checkpoint.Task] = e.checkpoint.Checkpoint
				}
			}
		case protocol.ReadGroup:
			r.Group = maps.Clone(w.broker.offsets)
		default:
			*read.Into = protocol.Offsets{}
			for _, topic := range read.Topics {
				for i, log := range w.broker.topics[topic] {
					bounds := [...]int64{protocol.ListStarts: log.start, protocol.ListStable: log.stable(), protocol.ListEnds: log.end}
					(*read.Into)[task.TopicPartition{Topic: topic, Partition: int32(i)}] = bounds[read.Kind]
				}
			}
		}
		w.pause()
	}
}
