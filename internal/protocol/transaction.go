package protocol

import (
	"errors"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/internal/task"
)

// Sealed is a task's work for a commit.
type Sealed struct {
	Task TaskID
	*task.Work
}

// A Step is what a [Transaction] asks for next.
type Step int

// The steps.
const (
	Produce      Step = iota // begin, write all the Work, and check that every record was taken
	SendOffsets              // add the Offsets under the Member, and check that every one was taken
	Backoff                  // wait, for longer with more Tries
	End                      // commit
	CommitStores             // commit each of the Work's Changes to its store
	Finished
)

// RoutineTries of SendOffsets see a commit through any ordinary rebalance.
const RoutineTries = 6

var errDroppedOut = errors.New("the instance has dropped out of its group")

// A Transaction commits some sealed work. Its driver does each Step and calls Advance,
// until it is Finished. It shares nothing with its Machine, so any goroutine may do that.
type Transaction struct {
	Work   []Sealed // in order; a task may be there twice
	Step   Step
	Member Membership // for SendOffsets
	Tries  int        // of SendOffsets
	Err    error      // why it backs off, or has failed

	epoch int // in which the work was done
}

// Advance takes the result of the step, and the instance's membership after it.
func (t *Transaction) Advance(err error, now Membership) {
	switch {
	case t.Step == SendOffsets && t.mayRetry(err):
		t.Step, t.Err = Backoff, err
	case t.Step == Backoff && err != nil:
		t.Step = Finished // for the reason that it backed off
	case err != nil:
		t.Step, t.Err = Finished, err
	case t.Step == Produce || t.Step == Backoff:
		t.sendOffsets(now)
	case t.Step == SendOffsets:
		t.Step = End
	case t.Step == End:
		t.Step = CommitStores
	default:
		t.Step = Finished
	}
}

func (t *Transaction) sendOffsets(now Membership) {
	if now.MemberID == "" || now.Epoch != t.epoch {
		t.Step, t.Err = Finished, errDroppedOut
		return
	}
	t.Step, t.Member, t.Tries, t.Err = SendOffsets, now, t.Tries+1, nil
}

// mayRetry lets a commit that races a rebalance go through under the next generation.
func (t *Transaction) mayRetry(err error) bool {
	return errors.Is(err, kerr.IllegalGeneration) && t.Tries < RoutineTries || errors.Is(err, kerr.RebalanceInProgress) ||
		errors.Is(err, kerr.ConcurrentTransactions) || errors.Is(err, kerr.CoordinatorLoadInProgress)
}

// Offsets returns the group's offsets that mirror the work's checkpoints.
func (t *Transaction) Offsets() map[task.TopicPartition]GroupOffset {
	offsets := map[task.TopicPartition]GroupOffset{}
	for _, s := range t.Work {
		for topic := range s.Checkpoint.Offsets {
			offsets[s.Task.In(topic)] = groupOffsetOf(&s.Checkpoint, topic)
		}
	}
	return offsets
}

// Offsets has one for each of some partitions.
type Offsets map[task.TopicPartition]int64

// purgeBelow returns the repartition records that a committed checkpoint is done with.
func purgeBelow(id TaskID, committed task.Checkpoint) Purge {
	below := Offsets{}
	for topic, offset := range committed.Offsets {
		if id.Sub.ReadsRepartition(topic) && offset > 0 {
			below[id.In(topic)] = offset
		}
	}
	return Purge{below}
}

// A GroupOffset is one that the consumer group has committed. Weir's own have the metadata
// "weir:OFFSET", and for a source of event time "weir:OFFSET@INSTANT", with the instant of
// its last record.
type GroupOffset struct {
	Offset   int64
	Metadata string
}

func groupOffsetOf(c *task.Checkpoint, topic string) GroupOffset {
	o := GroupOffset{Offset: c.Offsets[topic]}
	o.Metadata = o.signature()
	if last := c.Last(topic); last != task.NoInstant {
		o.Metadata += "@" + strconv.FormatInt(int64(last), 10)
	}
	return o
}

func (o GroupOffset) signature() string { return "weir:" + strconv.FormatInt(o.Offset, 10) }

// setByHand reports whether an operator committed the offset, and not weir.
func (o GroupOffset) setByHand() bool {
	signature, _, _ := strings.Cut(o.Metadata, "@")
	return signature != o.signature()
}

// Reading returns how a source of event time stands, given its partition's end.
func (o GroupOffset) Reading(end int64) task.SourceReading {
	r := task.SourceReading{End: end, Offset: o.Offset, Last: task.NoInstant}
	_, text, _ := strings.Cut(o.Metadata, "@")
	if instant, err := strconv.ParseInt(text, 10, 64); err == nil {
		r.Last = task.Instant(instant)
	}
	return r
}
