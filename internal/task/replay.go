package task

import (
	"iter"
	"slices"
)

// A replay gives a task's inputs their dead letters again, one input after another, in rounds:
//
//  1. It reads the letters from the input's position in their topic to the request's end,
//     and notes the offsets and keys of the first few.
//  2. If a table is read from the input, it reads the input from the earliest of those
//     offsets to the task's position, for later records of those keys. From that position
//     on it is shown each record that the task takes, so none can slip between the two.
//  3. It reads the round's letters again, and hands each that is not superseded to the input's step.
//
// The position in the letters' topic is part of the checkpoint, so it is committed with what
// the letters did, and each takes effect once. All else is found again after a crash.
//
// It is a coroutine of the task's goroutine, which takes turns with live input, a record each.
// Copying the letters to the input topic instead would show them to its other readers, and
// would make an old row the latest.
type replay struct {
	ctx      *Context
	rules    map[*input]ReplayRule
	progress map[string]*ReplayProgress // by input topic

	resume   func() (size int, ok bool) // nil unless a request is under way
	stop     func()
	err      error              // with which it has ended
	awaited  <-chan ReplayBatch // if it cannot go on without one
	wentLast bool

	watched    *round
	record     *Record // the letter's that a step is taking
	superseded bool    // that one is
}

// A ReplayEnv is what a replay needs from the task's driver.
type ReplayEnv struct {
	// Read starts to read a partition's committed records, from one offset up to another. The
	// channel must have a buffer, and the task must be run again after each send.
	Read func(at TopicPartition, from, end int64) (batches <-chan ReplayBatch, stop func())

	// RoundSize is how many letters may be known in memory at once, at about 100 bytes each.
	RoundSize int
}

// A ReplayBatch is the next records of a Read. They may go past its end.
type ReplayBatch struct {
	Records []Record
	Start   int64 // the partition has no records below it
	Last    bool
	Err     error // ends the request for the input, and leaves its letters to the next
}

func (r *replay) open(c *Context, saved map[string]ReplayProgress) {
	*r = replay{ctx: c, rules: map[*input]ReplayRule{}, progress: map[string]*ReplayProgress{}}
	for topic, progress := range saved {
		r.progress[topic] = new(progress.clone())
	}
}

func (r *replay) checkpoint() map[string]ReplayProgress {
	if len(r.progress) == 0 {
		return nil
	}
	saved := map[string]ReplayProgress{}
	for topic, progress := range r.progress {
		saved[topic] = progress.clone()
	}
	return saved
}

// NeedsReplay reports whether a request names an input of the task that is not done with it.
func (t *Task) NeedsReplay(request *ReplayRequest) bool {
	return slices.ContainsFunc(t.ctx.Inputs.all, func(in *input) bool { return t.ctx.replay.due(in, request) })
}

func (r *replay) due(in *input, request *ReplayRequest) bool {
	progress := r.progress[in.Topic]
	return slices.Contains(request.Inputs[in.Topic], r.ctx.Partition) && (progress == nil || progress.Request != request.ID || !progress.Done)
}

// BeginReplay has Run work on a request, in place of any other.
func (t *Task) BeginReplay(request *ReplayRequest, env ReplayEnv) {
	r := &t.ctx.replay
	t.EndReplay()
	r.resume, r.stop = iter.Pull(func(yield func(int) bool) {
		// Tables go first, so that the events which look them up find the rows.
		for _, in := range slices.SortedStableFunc(slices.Values(t.ctx.Inputs.all), func(a, b *input) int { return a.Priority - b.Priority }) {
			if r.err == nil && r.due(in, request) {
				r.err = (&inputReplay{replay: r, ReplayEnv: env, request: request, in: in, yield: yield}).run()
			}
		}
	})
}

// Replaying reports whether a request is under way.
func (t *Task) Replaying() bool { return t.ctx.replay.resume != nil }

// EndReplay leaves a request where it is.
func (t *Task) EndReplay() { t.ctx.replay.end() }

func (r *replay) end() {
	if r.resume != nil {
		r.stop()
	}
	r.resume, r.err, r.awaited, r.watched = nil, nil, nil, nil
}

func (r *replay) ready() bool { // The steps that a change is filling would get a letter's record twice.
	return r.resume != nil && r.ctx.Stages.finished() && !r.ctx.Stages.change.Cut && (r.awaited == nil || len(r.awaited) > 0)
}

func (r *replay) hasTurn() bool {
	r.wentLast = r.ready() && (!r.wentLast || r.ctx.Time.readyTimeline() == nil)
	return r.wentLast
}

// step is Task.work for a replay.
func (r *replay) step() (size int, goOn bool, err error) {
	size, more := r.resume()
	if !more {
		err = r.err
		r.end()
	}
	return size, err == nil, err
}
