package task

import (
	"errors"
	"maps"
	"slices"
	"time"
)

// A Task is one partition of one sub-topology, as its driver sees it. After an error it
// must be dropped, and its stores aborted.
type Task struct {
	ctx     *Context
	sub     *Sub
	offsets map[string]int64 // as of the last seal
	commits int64
}

// NewTask continues from a checkpoint, which has an offset for every input. The
// stores must hold what was committed with it.
func NewTask(sub *Sub, partition int32, env Env, from Checkpoint) (*Task, error) {
	t := &Task{ctx: newContext(sub, partition, env, from), sub: sub, offsets: maps.Clone(from.Offsets), commits: from.Commits}
	if err := sub.Wire(t.ctx); err != nil {
		return t, err
	}
	t.ctx.Inputs.shareChecks()
	return t, nil
}

// OpenBytes estimates the memory of the work that has not been sealed.
func (t *Task) OpenBytes() int {
	total := t.ctx.Outputs.written
	for _, b := range t.ctx.Buffers.all {
		total += b.OpenBytes()
	}
	for _, s := range t.ctx.Stores {
		total += s.OpenBytes()
	}
	return total
}

// DirtyBytes estimates the memory of the keys that have yet to be flushed.
func (t *Task) DirtyBytes() (total int) {
	for _, f := range t.ctx.Buffers.flushers {
		total += f.DirtyBytes()
	}
	return total
}

// Dirty reports whether there is anything to seal.
func (t *Task) Dirty() bool {
	if t.ctx.Inputs.stopped && t.ctx.Stages.ended == t.ctx.Stages.begun {
		return false
	}
	return t.ctx.Inputs.moved || t.OpenBytes() > 0 || t.stagesDirty() || slices.ContainsFunc(t.ctx.Outputs.writers, (*writer).watermarkDue)
}

// MarkDirty makes the task dirty, so that its position gets committed.
func (t *Task) MarkDirty() { t.ctx.Inputs.moved = true }

// Feed queues the next records of an input, by its index in the sub-topology.
// While an input is behind and has nothing queued, the task waits for it, since
// it may hold the earliest record.
func (t *Task) Feed(index int, records []Record, behind bool) {
	in := t.feed(index)
	if in.rereads && !t.BackfillWanted(index) {
		return
	}
	if in.timeline != nil && (len(records) > 0 || behind != in.behind) {
		in.timeline.stalled = false
	}
	in.behind = behind
	if len(records) > 0 {
		in.queue, in.incomplete, in.fed = append(in.queue, records), false, records[len(records)-1].Offset+1
	}
	for i := range records {
		in.queued += records[i].Size()
		if in.Repartition && continues(records[i].Value) {
			records[i].Control = true
		}
	}
}

// feed returns an input, or beyond those the reader of a backfill.
func (t *Task) feed(index int) *input {
	if inputs := t.ctx.Inputs.all; index >= len(inputs) {
		return t.ctx.Stages.backfills[index-len(inputs)].reader
	}
	return t.ctx.Inputs.all[index]
}

// Queued returns the bytes that an input could work off with no more being fed.
func (t *Task) Queued(index int) int {
	if in := t.feed(index); !in.incomplete {
		return in.queued
	}
	return 0
}

// Tick tells the task the wall time. It comes before the first Run.
func (t *Task) Tick(now time.Time) {
	t.ctx.Timers.wall = max(t.ctx.Timers.wall, now.UnixMilli())
	for _, in := range t.ctx.Inputs.all {
		if in.source != nil && len(in.source.ahead) > 0 && in.source.catchUp(t.ctx.Time.Present()) {
			t.ctx.Inputs.moved, in.timeline.stalled = true, false
		}
	}
}

// Observe tells the task how the sources of event time stand. It does not change them.
func (t *Task) Observe(sources *Sources) { t.ctx.Time.observe(sources) }

// HaltAt makes the task stop short of a record.
func (t *Task) HaltAt(topic string, offset int64) { t.ctx.Inputs.of(topic).halt = offset }

// Halted reports whether the task has come to the record named by HaltAt.
func (t *Task) Halted() bool { return t.ctx.Inputs.halted }

// Ready reports whether Run would make progress.
func (t *Task) Ready() bool {
	if t.ctx.Inputs.isPaused() {
		return false
	}
	c := t.ctx
	return c.Timers.due() != nil || !c.Inputs.halted && (c.replay.ready() || c.Time.mayDrift() || c.Time.readyTimeline() != nil || c.Stages.ready())
}

// Alarm returns when the task next wants a Tick, if it does.
func (t *Task) Alarm() (at time.Time, ok bool) {
	earliest := int64(Never)
	for _, c := range t.ctx.Timers.all {
		earliest = min(earliest, c.Alarm())
	}
	for _, in := range t.ctx.Inputs.all {
		if in.source != nil {
			earliest = min(earliest, in.source.alarm())
		}
	}
	return time.UnixMilli(earliest), earliest != Never
}

// Pending adds up the steps' counts. Windows and timers that are due count as one key,
// as it would take a scan to count them.
func (t *Task) Pending() (total Pending) {
	for _, count := range t.ctx.Buffers.pending {
		p := count()
		total.Keys, total.HeldBack = total.Keys+p.Keys, total.HeldBack+p.HeldBack
	}
	if t.ctx.Timers.due() != nil {
		total.Keys = max(total.Keys, 1)
	}
	return total
}

// Watermarks lists those of the task's steps, upstream first.
func (t *Task) Watermarks() (all []StepWatermark) {
	for _, w := range t.ctx.Time.watermarks {
		least := slices.MinFunc(w.timelines, compareTimelines)
		if least.now != lastInstant {
			all = append(all, StepWatermark{w.Step, w.now, least.heldBy()})
		}
	}
	return all
}

// Close frees the files of a task that is done with.
func (t *Task) Close() {
	t.EndReplay()
	t.ctx.Inputs.spill.close()
}

// EndCalls cancels the async calls and waits for their goroutines. Records that are
// still queued will have theirs made again.
func (t *Task) EndCalls() { t.ctx.Calls.end() }

// Run fires the timers that are due and processes queued input, earliest first, for
// as long as it is Ready and more returns true. More is told the bytes read and written so far.
func (t *Task) Run(more func(bytes int) bool) (err error) {
	c := t.ctx
	defer func() {
		err = withPanic(err, recover())
		if err != nil && c.Inputs.current != nil {
			err = c.Inputs.current.failure(c.Partition, c.Failures.Step, err)
		}
		c.Inputs.current, c.Calls.current, c.Cause, c.Stages.Audience = nil, nil, nil, Everyone
		c.Inputs.shareChecks()
		if c.Await == nil {
			t.EndCalls()
		}
	}()
	c.Time.turn, c.Time.present = (c.Time.turn+1)%len(c.Time.timelines), c.Time.Present()
	c.Stages.first = !c.Stages.first // so that neither the change nor the inputs starve
	for bytes := -c.Outputs.written; !c.Inputs.isPaused(); {
		size, goOn, err := t.work()
		if err != nil || !goOn {
			return err
		}
		if size == noWork {
			continue
		}
		bytes += size
		if !more(bytes + c.Outputs.written) {
			break
		}
	}
	return nil
}

// noWork is the size of a round in which only time moved, or a timeline stalled.
const noWork = -1

// work fires one timer or takes one record, if it can, and returns its size.
func (t *Task) work() (size int, goOn bool, err error) {
	c := t.ctx
	c.Stages.Audience = Everyone
	if timer := c.Timers.due(); timer != nil {
		c.Inputs.moved, c.Cause = true, nil
		return timerSize, true, t.fire(timer)
	}
	if c.Inputs.halted {
		return noWork, false, nil
	}
	if c.replay.hasTurn() {
		return c.replay.step()
	}
	l := c.Time.readyTimeline()
	if (l == nil || c.Stages.first) && c.Stages.ready() {
		c.Cause, c.Calls.current = nil, nil
		size, err = c.Stages.work()
		return size, true, err
	}
	if l == nil {
		return noWork, c.Time.drift(), nil
	}
	for _, s := range c.Calls.prefetchers {
		s.advance()
	}
	c.Time.active = l
	in, err := l.next()
	for _, stream := range l.awaitedBy {
		stream.stalled = false
	}
	if in == nil {
		return noWork, true, err
	}
	if ready, err := c.Calls.awaitCalls(in, t.Alarm); !ready {
		return noWork, false, err
	}
	c.Inputs.enter(in)
	c.Inputs.moved, c.Cause = true, nil
	size, err = in.take(&c.Cause)
	if err != nil {
		return size, false, err
	}
	c.Inputs.current = nil
	return size, true, nil
}

func (t *Task) fire(timer Timer) error {
	c := t.ctx
	c.Failures.PanicFault = UserError
	err := Catch(timer.Fire)
	if err != nil && !errors.As(err, new(*KeyError)) {
		err = &KeyError{Step: c.Failures.Step, Key: "(none)", Err: err}
	}
	return err
}
