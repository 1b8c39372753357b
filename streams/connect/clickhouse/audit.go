package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
)

// An audit compares the table with what a partition's progress says of it, since the table can lose
// rows behind the sink's back: to a restore, a power cut, a TRUNCATE or a DELETE. What is lost is
// written again from the topic, or else the sink stops.
//
//   - An appended table is counted, and is sent just the offsets that it lacks.
//   - A mirror has no count to go by. It goes on from its last row if it has lost its end, and
//     replays the topic if the names of its parts show that it was emptied or mutated.
//   - A table that does not show its offsets has only the names of its parts, and cannot be refilled.
//
// Only the audit at an assignment moves a partition back. A later one that finds a loss ends the generation.

// auditRest is how many times as long as an audit took the sink waits before the next.
const auditRest = 50

// A replay of the whole topic into a mirror is pending until the sink has caught up. Only
// one that goes on from where it was can tell whether it has missed a tombstone.
type replay string

const (
	replayPending replay = "pending"
	replayDue     replay = "due"
)

// A verdict is what an audit finds of one partition.
type verdict struct {
	loss     string // how the table shows that it lacks rows, or ""
	end      bool   // its last rows are among them
	restored bool   // the server as a whole has gone back, and so have the table's views
	replay   replay
}

func (w *writer) judge(p *partition, held holding) (v verdict) {
	t, m, seen := w.table, p.metadata, w.seen
	_, rewriting := t.rewriteUnderWay()
	var (
		restarted = m.Started != 0 && !sameStart(m.Started, seen.Started)
		mutated   = m.First > 0 && m.Shape == seen.Shape && seen.Mutation > m.Mutation && !rewriting
		cut       = m.First > 0 && (seen.First == 0 || seen.First > m.First)
		shorter   = seen.Newest < m.Newest && !mutated
		keeps     = !t.shedsRows()
	)
	v = verdict{end: held.Last < m.Last, restored: restarted && !cut && !mutated, replay: m.Replay}
	if !w.witnesses(p) {
		v.end = shorter
	}
	switch {
	case t.mode == Mirror:
		// A partition's last row also goes when its key moves to another.
		v.end = v.end && !mutated && (restarted || keeps && (shorter || seen.First == 0))
		if v.replay == "" && (mutated || cut && keeps || restarted && !t.durable()) {
			v.replay = replayPending
		}
		switch {
		case v.end && held.Last == 0:
			v.loss, v.replay = "it has none of them", ""
		case v.end:
			v.loss = "its last rows are gone"
		case v.replay == replayDue || v.replay == replayPending && p.offset >= p.end && m.Until == 0:
			v.loss, v.restored, v.replay = "it was emptied or mutated, or its server has restarted and it does not set "+fsyncSettings, false, replayDue
		}
	case v.end && (keeps || restarted):
		v.loss = "its last rows are gone"
	case keeps && w.witnesses(p) && held.Rows < m.Rows:
		v.loss = "it has fewer than were written"
	case keeps && !w.witnesses(p) && m.First > 0 && seen.First > m.Newest:
		v.loss = "it was emptied"
	}
	return v
}

// audit judges a partition by the last survey. If nothing is lost, it notes how the table looks now.
func (w *writer) audit(ctx context.Context, p *partition) (v verdict, err error) {
	m, held := &p.metadata, w.seen.partitions[p.fence.Partition]
	counted := w.table.mode == Append && w.witnesses(p)
	if counted && held.Last > p.offset { // after an intent, in a refill, or because Kafka or someone has taken commits back
		m.Held = max(m.Held, held.Last)
		if held.Rows, err = w.table.countBefore(ctx, p.fence.Partition, p.offset); err != nil {
			return v, err
		}
	}
	v = w.judge(p, held)
	m.Replay = v.replay
	if v.loss != "" || m.Until > 0 { // an intent keeps the look from before it
		return v, nil
	}
	m.look = w.seen.after(m.look)
	if w.witnesses(p) {
		m.Last = held.Last
	}
	if counted {
		m.Rows = held.Rows
	}
	return v, nil
}

func (w *writer) auditIfDue(ctx context.Context, gen *feed.Generation) error {
	if time.Now().Before(w.auditDue) || len(w.partitions) == 0 || !w.table.exists() {
		return nil
	}
	if err := w.survey(ctx); err != nil {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) { // the table is too large for a check, and a write has no deadline
			return nil
		}
		return err
	}
	var changed []feed.Progress
	var loss error
	for _, p := range w.partitions {
		if p.metadata.Table != w.table.ID || p.metadata.Until > 0 {
			continue
		}
		before := p.metadata
		v, err := w.audit(ctx, p)
		if err != nil {
			return err
		}
		if p.metadata != before {
			changed = append(changed, p.progress())
		}
		if v.loss != "" {
			loss = retry.Later(errors.New(w.lacks(p, v)))
		}
	}
	if len(changed) > 0 {
		if err := gen.Commit(ctx, changed...); err != nil {
			return err
		}
	}
	return loss
}

func (w *writer) survey(ctx context.Context) (err error) {
	began := time.Now()
	w.seen, err = w.table.survey(ctx)
	// An empty table is looked at again after the next write, or a TRUNCATE could pass for its beginning.
	if w.seen.First > 0 || err != nil {
		w.auditDue = time.Now().Add(auditRest * time.Since(began))
	}
	return err
}

// report says that the table is loading for as long as it is being refilled.
func (w *writer) report() {
	state := connect.Following
	for _, p := range w.partitions {
		if m := p.metadata; m.Replay != "" || max(m.Held, m.FloorFrom) > max(p.offset, m.Until) {
			state = connect.Loading
		}
	}
	w.link.Update(func(s *connect.Status) { s.Tables[0].State, s.Tables[0].Error = state, "" })
}

func (w *writer) lacks(p *partition, v verdict) string {
	return fmt.Sprintf("table %q lacks rows of topic %q partition %d: %s", w.table.name, p.fence.Topic, p.fence.Partition, v.loss)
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
	case t.replicated() && t.mode == Append:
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
	if v.end && w.witnesses(p) && (t.mode == Mirror || t.shedsRows()) {
		from = max(from, held.Last)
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
	p.reach(from)
	return nil
}
