package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
)

// An audit compares the table with what a partition's progress says of it, since the table can change
// behind the sink's back: by a restore, a power cut, or someone's statement. What is lost or changed is
// written again from the topic, or else the sink stops. It deletes no row.
//
//   - An appended table is counted, and is sent just the offsets that it lacks.
//   - A mirror has no count to go by. It goes on from its last row if it has lost its end, and
//     replays the topic if its parts or its digest show a loss.
//   - After a mutation, either is compared with the topic at once.
//   - A table that does not show its offsets is judged as a whole, and cannot be refilled.
//
// Only the audit at an assignment moves a partition back or stops the sink. A later one ends the generation.

// auditRest is how many times as long as an audit took the sink waits before the next.
const auditRest = 50

// A mirror's digest is given up after these times. That of a busy one is soon out of date, and records wait for it.
const (
	idleDigest = 10 * time.Second
	busyDigest = time.Second
)

// A replay of the whole topic into a mirror is pending until the sink has caught up. Only
// one that goes on from where it was can tell whether it has missed a tombstone.
type replay string

const (
	replayPending replay = "pending"
	replayDue     replay = "due"
)

// audit judges a partition by the last survey. If all is well, it notes how the table looks now.
func (w *writer) audit(ctx context.Context, p *partition) (v verdict, err error) {
	m, held := &p.metadata, w.seen.partitions[p.fence.Partition]
	counted := w.table.mode == Append && w.witnesses(p)
	ahead := counted && held.Last > p.offset // after an intent, in a refill, or because Kafka or someone has taken commits back
	if ahead {
		if held.Rows, err = w.table.countBefore(ctx, p.fence.Partition, p.offset); err != nil {
			return v, err
		}
	}
	v = w.judge(p, held)
	p.differs = v.loss != "" || v.foreign != ""
	if v.foreign != "" {
		return v, nil
	}
	if v.mutated && w.table.keepsRecords() {
		m.Round = round{Urgent: true}
	}
	if m.Refill == refillFailed && (v.mutated || p.differs) && w.differences[p.fence.Partition] == nil {
		m.Refill = "" // the sink has stopped on it, and someone has changed the table since
	}
	if ahead {
		// Rows that no progress accounts for may be another program's, unless someone has set the offset.
		m.Round.Urgent = m.Round.Urgent || m.Format != 0 && held.Last > max(m.Held, m.Until)
		m.Held, m.Exact = max(m.Held, held.Last), false
	}
	m.Replay = v.replay
	if p.differs || m.Until > 0 { // an intent keeps the look from before it
		return v, nil
	}
	m.look = w.seen.after(m.look)
	if w.witnesses(p) {
		m.Least, m.Last = held.Least, held.Last
	}
	if counted {
		m.Rows, m.Exact = held.Rows, m.Held == 0 && !w.table.shedsRows()
	}
	return v, nil
}

func (w *writer) auditIfDue(ctx context.Context, gen *feed.Generation, digestTimeout time.Duration) error {
	if time.Now().Before(w.auditDue) || len(w.partitions) == 0 || !w.table.exists() {
		return nil
	}
	if err := w.survey(ctx, digestTimeout); err != nil {
		return err
	}
	var changed []feed.Progress
	var finding error
	unknown := retry.Later(fmt.Errorf("table %q has rows that this instance has not written", w.table.name))
	for _, p := range w.partitions {
		if p.metadata.Table != w.table.ID || p.metadata.Until > 0 {
			continue
		}
		// They may be a new owner's, or those of a sink that has begun to share the table. The next assignment tells.
		if w.table.mode == Append && w.witnesses(p) && w.seen.partitions[p.fence.Partition].Last > max(p.offset, p.metadata.Held) {
			p.differs, finding = true, unknown
			continue
		}
		v, err := w.audit(ctx, p)
		if err != nil {
			return err
		}
		if p.metadata != p.committed {
			changed = append(changed, p.progress())
		}
		if v.foreign != "" {
			finding = unknown
		} else if v.loss != "" {
			finding = retry.Later(errors.New(w.lacks(p, v)))
		}
	}
	if len(changed) > 0 {
		if err := gen.Commit(ctx, changed...); err != nil {
			return err
		}
	}
	return finding
}

func (w *writer) survey(ctx context.Context, digestTimeout time.Duration) (err error) {
	began := time.Now()
	w.seen, err = w.table.survey(ctx, digestTimeout)
	// An empty table is looked at again after the next write, or a TRUNCATE could pass for its beginning.
	if w.seen.First > 0 || err != nil {
		w.auditDue = time.Now().Add(auditRest * time.Since(began))
	}
	return err
}

// report says that the table is loading for as long as it is being refilled, or is in doubt.
func (w *writer) report() {
	state, failure := connect.Following, ""
	for _, p := range w.partitions {
		if p.refilling() || p.metadata.Round.Urgent && w.comparable(p) {
			state = connect.Loading
		}
		if codeOf(p.uncompared) != 0 || errors.Is(p.uncompared, errDiffersWhileAltering) {
			state, failure = connect.Loading, "cannot compare the table with its topic: "+p.uncompared.Error()
		}
	}
	w.link.Update(func(s *connect.Status) { s.Tables[0].State, s.Tables[0].Error = state, failure })
}

func (w *writer) lacks(p *partition, v verdict) string {
	lacks := "lacks"
	if v.mutated && !v.end && !v.middle {
		lacks = "may lack"
	}
	return fmt.Sprintf("table %q %s rows of topic %q partition %d: %s", w.table.name, lacks, p.fence.Topic, p.fence.Partition, v.loss)
}

// refuseForeign stops the sink, unless the rows may be those of a sink that has begun since the fences were read.
func (w *writer) refuseForeign(ctx context.Context, p *partition, condition string) error {
	t := w.table
	fences, err := readFences(ctx, w.server, t.ID)
	if err != nil {
		return err
	}
	for _, f := range fences {
		if !slices.Contains(w.fences, f) && f.Partition == p.fence.Partition {
			return retry.Later(fmt.Errorf("another instance has begun to write table %q", t.name))
		}
	}
	other := startOver(t.app)
	if condition != p.rowsFrom(p.logEnd()) { // such rows would stand in for records to come
		other = "to keep them, " + goOn + "; or " + other
	}
	cause := fmt.Sprintf("another program has inserted into table %q, which no longer equals topic %q", t.name, p.fence.Topic)
	if !t.refillable() {
		return fmt.Errorf("%s; %s", cause, other)
	}
	return fmt.Errorf("%s. Its rows are among those that the statement below deletes; "+
		"copy any that you need and run it, and the sink writes the topic's again; or %s\n  DELETE FROM %s WHERE %s",
		cause, other, quote(t.name), condition)
}

// refill moves a partition back to where the lost rows may begin.
func (w *writer) refill(ctx context.Context, p *partition, v verdict, oldest int64) error {
	t, m, held, lacks := w.table, &p.metadata, w.seen.partitions[p.fence.Partition], w.lacks(p, v)
	stop := func(why string) error {
		return fmt.Errorf("%w: %s, and %s; to do without them, %s, or %s", kafka.ErrDataLoss, lacks, why, goOn, startOver(t.app))
	}
	hidden, err := t.hidesRows(ctx)
	switch {
	case err != nil:
		return err
	case hidden:
		return fmt.Errorf("%s, or else a row policy hides them; let user %q see all the table's rows", lacks, t.server.user)
	case !t.refillable() && (v.end || v.middle):
		return retry.Later(fmt.Errorf("%s. This replica may have yet to fetch them; if this lasts, %s", lacks, startOver(t.app)))
	case !w.witnesses(p) && (t.mode == Append || v.end && w.seen.First > 0):
		return stop("it does not show which offsets it has")
	case v.end && oldest > held.Last && !t.shedsRows():
		return stop("the topic no longer has them all")
	}
	if !v.restored {
		if err := t.checkViewsAreEmpty(ctx); err != nil {
			return fmt.Errorf("%s, and %w; or to do without them, %s", lacks, err, goOn)
		}
	}
	from := oldest
	switch {
	case v.from != nil && t.mode == Append:
		from = max(from, *v.from)
	case v.end && w.witnesses(p) && (t.mode == Mirror || t.shedsRows() && v.restored):
		from = max(from, held.Last)
	case t.mode == Append && t.shedsRows(): // those before had expired
		from = max(from, m.Least)
	}
	t.log.Warn("writing rows again from the topic", "cause", lacks, "offset", from)
	switch {
	case t.mode == Append:
		m.Held = max(m.Held, m.Until, p.offset)
	case v.end:
		m.clock = held.clock()
	default:
		m.clock, m.Replay = clock{Floor: max(m.Time, m.Floor, m.UntilClock), FloorFrom: p.offset}, ""
	}
	m.look, m.Rows, m.Last, m.UntilClock = w.seen.after(m.look), 0, 0, 0
	m.Exact, p.differs = false, false
	p.reach(from)
	return nil
}
