package task

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// errReplayEnded unwinds the coroutine.
var errReplayEnded = errors.New("the replay was ended")

// An unreadable is the error of a Read.
type unreadable struct{ error }

// An inputReplay is one request's work for one input.
type inputReplay struct {
	*replay
	ReplayEnv
	*ReplayProgress
	request *ReplayRequest
	in      *input
	yield   func(size int) bool
}

func (r *inputReplay) run() (err error) {
	if r.progress[r.in.Topic] == nil {
		r.progress[r.in.Topic] = &ReplayProgress{}
	}
	r.ReplayProgress = r.progress[r.in.Topic]
	r.begin(r.request)
	if topic := r.ctx.Failures.policy.Topic; topic != r.request.Letters.Name {
		r.Done, r.Error = true, fmt.Sprintf("the running release sends its dead letters to topic %q; finish the deployment", topic)
	}
	for !r.Done && err == nil {
		r.Done, err = r.playRound()
	}
	if failure, ok := errors.AsType[unreadable](err); ok {
		r.Done, r.Error, err = true, failure.Error(), nil
	}
	r.ctx.Inputs.moved = true
	return err
}

var errRoundOver = errors.New("the letter is of the next round")

func (r *inputReplay) playRound() (last bool, err error) {
	round := newRound(r.in, r.rules[r.in], &r.ctx.Failures)
	var left int64
	err = r.readLetters(maps.Clone(r.Next(r.request.Letters)), func(l *letter) error {
		left++
		r.Left = max(r.Left, left)
		return round.add(l, r.RoundSize)
	})
	if err != nil {
		return false, err
	}
	r.Left, r.ctx.Inputs.moved = left, true

	if len(round.latest) > 0 {
		r.watched = round
		defer func() { r.watched = nil }()
		if round.start, err = r.read(TopicPartition{r.in.Topic, r.ctx.Partition}, round.first, r.in.position(), round.see); err != nil {
			return false, err
		}
	}

	err = r.readLetters(r.Next(r.request.Letters), func(l *letter) error {
		if !round.has(l) {
			return errRoundOver
		}
		r.Left, r.ctx.Inputs.moved = max(r.Left-1, 0), true
		return r.handle(l, round)
	})
	if errors.Is(err, errRoundOver) {
		return false, nil
	}
	return err == nil, err
}

// readLetters visits the input's letters up to the request's ends. It moves next past each
// in the same turn, so no seal can come between a letter's effects and its position.
func (r *inputReplay) readLetters(next map[int32]int64, visit func(*letter) error) error {
	for _, partition := range slices.Sorted(maps.Keys(r.request.Ends)) {
		end := r.request.Ends[partition]
		reader := letterReader{owner: r.ctx.Failures.owner, input: TopicPartition{r.in.Topic, r.ctx.Partition}, topic: r.request.Letters, partition: partition}
		_, err := r.read(TopicPartition{r.request.Letters.Name, partition}, next[partition], end, func(record *Record) error {
			l := reader.add(record)
			if l == nil {
				return nil
			}
			err := visit(l)
			if err == nil {
				next[partition] = record.Offset + 1
			}
			return err
		})
		if err != nil {
			return err
		}
		if resume := reader.resumeAt(end); resume > next[partition] {
			next[partition] = resume
		}
	}
	return nil
}

// read visits a range's records, one in each turn, and returns the offset below which they had expired.
func (r *inputReplay) read(at TopicPartition, from, end int64, visit func(*Record) error) (start int64, err error) {
	if from >= end {
		return 0, nil
	}
	batches, stop := r.Read(at, from, end)
	defer stop()
	for {
		r.awaited = batches
		if !r.yield(noWork) {
			return 0, errReplayEnded
		}
		r.awaited = nil
		batch := <-batches
		for i := 0; i < len(batch.Records) && batch.Records[i].Offset < end; i++ {
			if err := visit(&batch.Records[i]); err != nil {
				return 0, err
			}
			if !r.yield(batch.Records[i].Size()) {
				return 0, errReplayEnded
			}
		}
		if batch.Err != nil {
			return 0, unreadable{batch.Err}
		}
		if batch.Last {
			return batch.Start, nil
		}
	}
}

// handle decides what becomes of a letter, and counts it.
func (r *inputReplay) handle(l *letter, round *round) error {
	if _, replayable := r.rules[r.in]; !replayable || l.broken {
		r.NoRecord++
		return nil
	}
	if l.inherited {
		l.adopt(r.rules[r.in])
	}
	found, err := round.judge(l)
	if err != nil {
		return err
	}
	switch {
	case found == duplicate:
		r.Duplicates++
	case found == superseded && round.Supersession != InTablesOnly, found == undecided && r.request.Undecided == SkipUndecided:
		r.Superseded++
	case found == undecided && r.request.Undecided != ReplayUndecided:
		r.Undecided++
		cause := &Failure{step: r.in.step, err: fmt.Errorf("%s may have been superseded, or read again for a new step", r.describe(l))}
		return r.ctx.Failures.sendDeadLetter(cause, l.Key, l.Value, l.Headers, l.cause)
	default:
		return r.take(l, found == superseded)
	}
	return nil
}

// take hands a letter's record to the input's step. It moves neither the input's position nor its time.
func (r *inputReplay) take(l *letter, superseded bool) error {
	c, in := r.ctx, r.in
	watched, leftOut := r.watched, c.Failures.leftOut
	r.watched, r.record, r.superseded = nil, &l.Record, superseded
	c.Inputs.enter(in)
	c.Time.active, c.Calls.current, c.Cause = in.timeline, nil, nil
	err := Catch(func() error {
		if in.Repartition {
			c.Cause = l.Headers
			return in.onRow(l.row())
		}
		if in.timeOf != nil {
			in.opened = false // its step no longer holds the head
			in.timeOf(&l.Record)
		}
		return in.onRecord(&l.Record)
	})
	c.Inputs.current, r.watched, r.record, r.superseded = nil, watched, nil, false
	c.Time.wake()
	switch {
	case err != nil:
		// It is no RecordError, as no offset of the input can be moved to get past it.
		return fmt.Errorf("cannot replay %s: %s: %w\nFix the cause, or have Config.OnFailure go on from it, and start again. Or end the replay first:\n  weir replay --cancel --app-id %s",
			r.describe(l), c.Failures.Step, err, c.AppID)
	case c.Failures.leftOut > leftOut:
		r.Failed++
	default:
		r.Replayed++
	}
	return nil
}

func (r *inputReplay) describe(l *letter) string {
	return fmt.Sprintf("the dead letter of topic %q partition %d offset %d", r.in.Topic, r.ctx.Partition, l.Offset)
}
