package task

import (
	"math"
	"sync/atomic"

	"github.com/weirstreams/weir/state"
)

// An input is a task's place in one partition, and the records that wait there.
// A repartition input moves a row at a time, so a commit may fall within an
// envelope.
type input struct {
	Input
	step     string
	onRecord func(*Record) error
	onRow    func(*Row) error
	timeOf   func(*Record) int64 // nil if records go by their timestamps

	queue  [][]Record
	queued int  // bytes
	behind bool // the partition holds more than has been fed
	short  bool // the head is an envelope with pieces yet to be fed
	next   int64
	halt   int64
	taken  int64 // records or rows, since the last seal

	rowsDone int    // of the envelope at next
	row      Row    // its next row, if opened; of a record, only the Time
	rest     []byte // the rows after that
	opened   bool

	timeline *timeline
	source   *sourceTime // if it is one of the user's topics, and a step goes by its time
	merger   *merger     // likewise for a repartition topic. It gives the rows, and next is how far it has read

	redating Redating

	// Barriers cover the offsets that have been fed, and then let them pass.
	fed             int64
	covered, passes coverage
	waits           []tableWait
}

// OnRecord sets the step that takes the records of one of the user's topics.
func (t *Task) OnRecord(topic, step string, take func(*Record) error) {
	in := t.inputs[t.sub.InputIndex(topic)]
	in.step, in.onRecord = step, tolerant(t, in, take, func(r *Record) Record { return *r })
}

// TimeBy orders the records of one of the user's topics by the times that timeOf
// gives. It is called once for each record, which is then the next to be taken.
func (t *Task) TimeBy(topic string, timeOf func(*Record) int64) {
	t.inputs[t.sub.InputIndex(topic)].timeOf = timeOf
}

// OnRow sets the step that takes the rows of a repartition topic.
func (t *Task) OnRow(topic, step string, take func(*Row) error) {
	in := t.inputs[t.sub.InputIndex(topic)]
	in.step, in.onRow = step, tolerant(t, in, take, (*Row).asRecord)
}

func (r *Row) asRecord() Record {
	return Record{Key: r.Key, Value: r.Value, Headers: r.Headers, Time: r.Time}
}

// OnEveryRow is OnRow for rows of which none may be left out, for the reason given.
// The exception is a row whose key no store can hold, which an earlier release may have
// written: what takes it back has the same key, and is left out too.
func (t *Task) OnEveryRow(topic, step, why string, take func(*Row) error) {
	in := t.inputs[t.sub.InputIndex(topic)]
	take, unstorable := t.final(take, why), state.LongestKey(math.MaxInt)
	refuse := tolerant(t, in, func(r *Row) error { return neverStored(len(r.Key) + len(r.Member)) }, (*Row).asRecord)
	in.step, in.onRow = step, func(r *Row) error {
		if len(r.Key)+len(r.Member) >= unstorable {
			return refuse(r)
		}
		return take(r)
	}
}

// Feed queues the next records of an input, by its index in the sub-topology.
// While an input is behind and has nothing queued, the task waits for it, since
// it may hold the earliest record.
func (t *Task) Feed(index int, records []Record, behind bool) {
	in := t.inputs[index]
	if len(records) > 0 || behind != in.behind {
		in.timeline.stalled = false
	}
	in.behind = behind
	if len(records) > 0 {
		in.queue, in.short, in.fed = append(in.queue, records), false, records[len(records)-1].Offset+1
	}
	for i := range records {
		in.queued += records[i].Size()
		if in.Repartition && continues(records[i].Value) {
			records[i].Control = true
		}
	}
}

// Queued returns the bytes that an input could work off with no more being fed.
func (t *Task) Queued(index int) int {
	if in := t.inputs[index]; !in.short {
		return in.queued
	}
	return 0
}

// HaltAt makes the task stop short of a record.
func (t *Task) HaltAt(topic string, offset int64) { t.inputs[t.sub.InputIndex(topic)].halt = offset }

// Halted reports whether the task has come to the record named by HaltAt.
func (t *Task) Halted() bool { return t.halted }

// PauseWhile keeps the task from all work while a flag of Backpressure is up. The
// readers that it waits for must not depend on it.
func (t *Task) PauseWhile(flag *atomic.Bool) { t.paused = flag }

// Ready reports whether Run would make progress.
func (t *Task) Ready() bool {
	if t.paused != nil && t.paused.Load() {
		return false
	}
	return t.dueChore() != nil || !t.halted && (t.mayDrift() || t.readyTimeline() != nil)
}

func (in *input) hasQueued() bool {
	return len(in.queue) > 0 || in.merger != nil && len(in.merger.ready()) > 0
}

// offset returns that of the record at hand.
func (in *input) offset() int64 {
	if in.merger != nil {
		return in.merger.at
	}
	return in.head().Offset
}

// position returns the offset below which all is done.
func (in *input) position() int64 {
	if in.merger != nil {
		return in.merger.position()
	}
	return in.next
}

func (in *input) prospect(t *Task) (prospect, error) {
	switch {
	case in.merger != nil:
		return in.merger.prospect()
	case in.source != nil:
		return in.sourceProspect(t)
	case len(in.queue) == 0 && in.behind:
		return prospect{}, nil
	case len(in.queue) == 0:
		return prospect{at: lastInstant}, nil
	}
	time, err := in.headTime()
	if in.short {
		return prospect{}, nil
	}
	if time > t.present {
		time = NoTime // its turn would not come while another input has records
	}
	return prospect{ready: true, at: InstantOf(time)}, err
}

func (in *input) head() *Record { return &in.queue[0][0] }

// headTime returns the time of what the input would give next.
func (in *input) headTime() (int64, error) {
	switch head := in.head(); {
	case in.opened:
	case in.timeOf != nil:
		in.row.Time, in.opened = in.timeOf(head), true
	case !in.Repartition:
		return head.Time, nil
	default:
		if err := in.open(); err != nil {
			return 0, err
		}
	}
	return in.row.Time, nil
}

func (in *input) open() error {
	envelope, err := in.wholeEnvelope()
	if err != nil {
		return err
	}
	if _, in.rest, err = openEnvelope(envelope); err != nil {
		return err
	}
	for range in.rowsDone + 1 {
		if len(in.rest) == 0 {
			return ErrMalformed
		}
		if in.rest, err = in.row.read(in.rest); err != nil {
			return err
		}
	}
	in.opened, in.next = true, in.head().Offset
	return nil
}

// take hands the head to its step and returns its size.
func (in *input) take(t *Task) (size int, err error) {
	if in.merger != nil {
		row := &in.merger.ready()[0].Row
		size, err = in.takeRow(t, row)
		in.merger.pop()
		return size, err
	}
	switch head := in.head(); {
	case head.Control:
	case !in.Repartition:
		if in.source != nil {
			time, _ := in.headTime() // only an envelope can fail to give one
			in.source.took(time, t.present)
		}
		in.taken++
		size, err = head.Size(), in.onRecord(head)
	default:
		size, err = in.takeRow(t, &in.row)
		if err == nil && len(in.rest) > 0 {
			in.rowsDone++
			in.rest, err = in.row.read(in.rest)
			return size, err
		}
	}
	if err == nil {
		in.pop()
	}
	return size, err
}

func (in *input) takeRow(t *Task, row *Row) (size int, err error) {
	if row.isWatermark {
		return 0, nil // from a release in which a step went by time
	}
	in.taken++
	t.Cause = row.Headers
	return row.size(), in.onRow(row)
}

func (in *input) pop() {
	head := in.head()
	in.next, in.rowsDone, in.opened = head.Offset+1, 0, false
	in.queued -= head.Size()
	in.queue[0] = in.queue[0][1:]
	if len(in.queue[0]) == 0 {
		in.queue[0] = nil
		in.queue = in.queue[1:]
	}
}
