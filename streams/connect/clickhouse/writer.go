package clickhouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// A writer is the sink as package feed sees it. It is not used again after an error.
type writer struct {
	running    context.Context
	link       *link.Link
	server     *server
	table      *table
	partitions map[int32]*partition

	// These are as they were when the generation began.
	fences  []fence
	shared  bool // another sink, or another topic, has appended to the table
	started int64

	seen     survey
	auditDue time.Time

	admin       *kgo.Client
	pass        *pass // of the comparison, or nil
	passDue     time.Time
	differences map[int32]*difference // for the next assignment, which is another writer's
}

// witnesses reports whether the table's offsets tell which of a partition's records it has.
func (w *writer) witnesses(p *partition) bool {
	return w.table.showsOffsets() && !w.shared && !p.metadata.Blind && !p.metadata.Ranked
}

// Target has the table's name and not its UUID, since it may have yet to be created.
func (w *writer) Target() string { return w.server.databaseID + " " + w.table.name }

// sameTable refuses to go on in a table that lacks the rows before the partition's offset.
func (w *writer) sameTable(p *partition) error {
	if p.metadata.Table == "" || p.metadata.Table == w.table.ID {
		return nil
	}
	return fmt.Errorf("%w: table %q is not the one that group %q has written; that was dropped, replaced or has another name, or this is another server; %s, or %s",
		kafka.ErrDataLoss, w.table.name, w.link.AppID, goOn, startOver(w.link.AppID))
}

func (w *writer) Check(ctx context.Context, gen *feed.Generation) error {
	defer w.report()
	if err := w.refresh(ctx); err != nil {
		return err
	}
	// The audit of a large table takes longer than a check may, and ends only with the sink.
	long, cancel := context.WithCancel(w.running)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			cancel()
		}
	})()
	if err := w.auditIfDue(long, gen, idleDigest); err != nil {
		return err
	}
	return w.compareWhileIdle(long, gen)
}

// refresh ends the generation if the server is not the one that it began with, so that an audit comes before the next write.
func (w *writer) refresh(ctx context.Context) error {
	if err := w.table.refresh(ctx); err != nil {
		return err
	}
	for _, p := range w.partitions {
		if err := w.sameTable(p); err != nil {
			return err
		}
	}
	if w.started == 0 || len(w.partitions) == 0 || w.table.replicated() {
		w.started = w.table.started
	}
	if !sameStart(w.started, w.table.started) {
		return retry.Later(errors.New("ClickHouse has restarted, or another server answers at its address"))
	}
	return nil
}

func (w *writer) Revoke() {
	w.endPass()
	clear(w.partitions)
}

const (
	parallelInserts = 4

	// shutdownGrace lets a write end although the sink is stopping, so that it leaves no intent
	// whose token might be forgotten before the next start.
	shutdownGrace = 3 * time.Second
)

func (w *writer) Write(stop context.Context, gen *feed.Generation, batches []feed.Batch) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	defer w.report()
	defer context.AfterFunc(stop, func() { time.AfterFunc(shutdownGrace, cancel) })()

	if err := w.refresh(ctx); err != nil {
		return err
	}
	if err := w.rank(ctx, gen, batches); err != nil {
		return err
	}
	var repeats, spans []*span
	for _, batch := range batches {
		p, records := w.partitions[batch.Partition], batch.Records
		if until := p.metadata.Until; until > 0 {
			n, _ := slices.BinarySearchFunc(records, until, func(r *kgo.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
			p.buffered, records = append(p.buffered, records[:n]...), records[n:]
			if batch.Next < until {
				continue
			}
			repeats, p.buffered = append(repeats, &span{partition: p, records: p.buffered, next: until}), nil
		}
		spans = append(spans, &span{partition: p, records: records, next: batch.Next})
	}
	if err := w.deliver(ctx, gen, repeats...); err != nil {
		return err
	}
	if err := w.deliver(ctx, gen, spans...); err != nil {
		return err
	}
	// Another replica may answer next, and has had no time to fetch these rows. It is audited when the sink is idle.
	if !w.table.replicated() {
		if err := w.auditIfDue(ctx, gen, busyDigest); err != nil {
			return err
		}
	}
	return w.compareIfDue(ctx, gen)
}

// deliver takes spans of different partitions through the protocol: intent, fence, insert, offset.
func (w *writer) deliver(ctx context.Context, gen *feed.Generation, spans ...*span) error {
	if err := encodeSpans(ctx, gen, w.table, spans); err != nil {
		return err
	}
	// An inherited range with no rows left is passed, but its old owner must still be stopped.
	filled := slices.DeleteFunc(slices.Clone(spans), func(s *span) bool { return len(s.records) == 0 && s.metadata.Until == 0 })
	if err := w.commitIntents(ctx, gen, filled); err != nil {
		return err
	}
	each(filled, parallelInserts, func(s *span) { s.err = w.insert(ctx, s) })
	if err := w.commitOffsets(ctx, gen, spans); err != nil {
		return err
	}
	for _, s := range filled {
		if refusesRow(s.err) {
			s.err = w.bisect(ctx, gen, s)
		}
		if s.err != nil {
			return s.err
		}
	}
	return nil
}

// commitIntents commits the intents. That succeeds only for the present owner, so only then may the fences rise.
func (w *writer) commitIntents(ctx context.Context, gen *feed.Generation, spans []*span) error {
	var intents []feed.Progress
	var fences []fence
	for _, s := range spans {
		if err := w.sameTable(s.partition); err != nil { // encoding may have looked at it again
			return err
		}
		s.intend(s.next, w.table.ID)
		m := &s.metadata
		m.UntilClock, m.Blind = max(m.UntilClock, s.after.Time), m.Blind || !w.table.showsOffsets()
		if m.First == 0 && m.Since == s.fence.Epoch {
			m.look = w.seen.after(m.look)
		}
		if m.Views == viewFailed {
			s.forViews, m.Views = true, viewRetried
		}
		intents = append(intents, s.progress())
		if !s.raised {
			fences, s.raised = append(fences, s.fence), true
		}
	}
	if len(intents) == 0 {
		return nil
	}
	if err := gen.Commit(ctx, intents...); err != nil || len(fences) == 0 {
		return err
	}
	return raiseFences(ctx, w.server, fences)
}

// commitOffsets commits the ends of the spans that are written, and which a view has failed on.
func (w *writer) commitOffsets(ctx context.Context, gen *feed.Generation, spans []*span) error {
	var reached []feed.Progress
	var written int
	w.noteInserts(spans)
	for _, s := range spans {
		if m := &s.metadata; s.err == nil {
			if n := len(s.records); n > 0 {
				m.Rows, m.Last, m.clock = m.Rows+int64(n), max(m.Last, s.records[n-1].Offset+1), s.after
			}
			s.reach(s.next)
			reached, written = append(reached, s.progress()), written+len(s.records)
		} else if failsView(s.err) {
			m.Views = viewFailed
			reached = append(reached, s.progress())
		}
	}
	if len(reached) == 0 {
		return nil
	}
	if err := gen.Commit(ctx, reached...); err != nil {
		return err
	}
	w.link.Update(func(s *connect.Status) { s.Tables[0].Rows += int64(written) })
	return nil
}

// noteInserts tells each partition's next audit what the spans have done to the table.
func (w *writer) noteInserts(spans []*span) {
	lasting := !w.table.shedsRows() && !w.table.replicated()
	for _, s := range spans {
		if s.err != nil || len(s.records) == 0 {
			continue
		}
		madePart := lasting && !s.metadata.Partial && s.metadata.Since == s.fence.Epoch
		for _, p := range w.partitions {
			p.metadata.Digest = 0
			if madePart {
				p.metadata.Added.Blocks++
				p.metadata.Added.Rows += int64(len(s.records))
			}
		}
	}
}

// bisect finds the rows for which the server refused a span, by halves. The server wrote
// none of the span and would take none from an old owner, so each half may be an intent of its own.
func (w *writer) bisect(ctx context.Context, gen *feed.Generation, s *span) error {
	s.metadata.UntilClock = 0
	if len(s.records) == 1 {
		cause := fmt.Errorf("%w; change the table so that it takes the row", s.err)
		if err := s.reject(ctx, gen, feed.DeadLetter{Record: s.records[0], Reason: feed.Refused, Cause: cause}); err != nil {
			return err
		}
		return w.commitOffsets(ctx, gen, []*span{{partition: s.partition, next: s.next}})
	}
	half := len(s.records) / 2
	if err := w.deliver(ctx, gen, &span{partition: s.partition, records: s.records[:half], next: s.records[half].Offset}); err != nil {
		return err
	}
	return w.deliver(ctx, gen, &span{partition: s.partition, records: s.records[half:], next: s.next})
}
