package clickhouse

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// A writer is the sink as package feed sees it. It is not used again after an error.
type writer struct {
	link       *link.Link
	server     *server
	table      *table
	partitions map[int32]*partition
	fences     []fence // as they were when the tenure began
}

// A span is the records of a partition from its committed offset up to next: one insert.
type span struct {
	*partition
	records []*kgo.Record
	next    int64

	draft
	err error // of its insert
}

// each does something to all spans, a number of them at a time.
func each(spans []*span, atOnce int, do func(*span)) {
	var running sync.WaitGroup
	turns := make(chan struct{}, atOnce)
	for _, s := range spans {
		turns <- struct{}{}
		running.Go(func() {
			do(s)
			<-turns
		})
	}
	running.Wait()
}

const (
	parallelInserts = 4

	// grace lets a write end although the sink is stopping, so that it leaves no intent
	// whose token might be forgotten before the next start.
	grace = 3 * time.Second
)

func (w *writer) Write(stop context.Context, t *feed.Tenure, batches []feed.Batch) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	defer context.AfterFunc(stop, func() { time.AfterFunc(grace, cancel) })()

	if err := w.table.look(ctx); err != nil {
		return err
	}
	var repeats, spans []*span
	for _, batch := range batches {
		p, records := w.partitions[batch.Partition], batch.Records
		if until := p.note.Until; until > 0 {
			n, _ := slices.BinarySearchFunc(records, until, func(r *kgo.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
			p.held, records = append(p.held, records[:n]...), records[n:]
			if batch.Next < until {
				continue
			}
			repeats, p.held = append(repeats, &span{partition: p, records: p.held, next: until}), nil
		}
		spans = append(spans, &span{partition: p, records: records, next: batch.Next})
	}
	if err := w.deliver(ctx, t, repeats...); err != nil {
		return err
	}
	return w.deliver(ctx, t, spans...)
}

// deliver takes spans of different partitions through the protocol: intent, fence, insert, offset.
func (w *writer) deliver(ctx context.Context, t *feed.Tenure, spans ...*span) error {
	for _, s := range spans {
		// A table that has gone is not created again only to be refused.
		if err := w.sameTable(s.partition); err != nil {
			return err
		}
	}
	if err := encodeSpans(ctx, t, w.table, spans); err != nil {
		return err
	}
	// An inherited range with no rows left is passed, but its old owner must still be stopped.
	filled := slices.DeleteFunc(slices.Clone(spans), func(s *span) bool { return len(s.records) == 0 && s.note.Until == 0 })
	if err := w.announce(ctx, t, filled); err != nil {
		return err
	}
	each(filled, parallelInserts, func(s *span) { s.err = w.insert(ctx, s) })
	if err := w.settle(ctx, t, spans); err != nil {
		return err
	}
	for _, s := range filled {
		if refusesRow(s.err) {
			s.err = w.narrow(ctx, t, s)
		}
		if s.err != nil {
			return s.err
		}
	}
	return nil
}

// announce commits the intents. That succeeds only for the present owner, so only then may the fences rise.
func (w *writer) announce(ctx context.Context, t *feed.Tenure, spans []*span) error {
	var intents []feed.Progress
	var fences []fence
	for _, s := range spans {
		if err := w.sameTable(s.partition); err != nil { // encoding may have looked at it again
			return err
		}
		s.intend(s.next, w.table.ID)
		intents = append(intents, s.progress())
		if !s.raised {
			fences, s.raised = append(fences, s.fence), true
		}
	}
	if len(intents) == 0 {
		return nil
	}
	if err := t.Commit(ctx, intents...); err != nil || len(fences) == 0 {
		return err
	}
	return raiseFences(ctx, w.server, fences)
}

// settle commits the ends of the spans that are written.
func (w *writer) settle(ctx context.Context, t *feed.Tenure, spans []*span) error {
	var reached []feed.Progress
	var written int
	for _, s := range spans {
		if s.err == nil {
			s.reach(s.next)
			reached, written = append(reached, s.progress()), written+len(s.records)
		}
	}
	if len(reached) == 0 {
		return nil
	}
	if err := t.Commit(ctx, reached...); err != nil {
		return err
	}
	w.link.Update(func(s *connect.Status) { s.Tables[0].Rows += int64(written) })
	return nil
}

// narrow finds the rows for which the server refused a span, by halves. The server wrote
// none of the span and would take none from an old owner, so each half may be an intent of its own.
func (w *writer) narrow(ctx context.Context, t *feed.Tenure, s *span) error {
	if len(s.records) == 1 {
		cause := fmt.Errorf("%w; change the table so that it takes the row", s.err)
		if err := t.Reject(ctx, feed.Letter{Record: s.records[0], Reason: feed.Refused, Cause: cause}); err != nil {
			return err
		}
		return w.settle(ctx, t, []*span{{partition: s.partition, next: s.next}})
	}
	half := len(s.records) / 2
	if err := w.deliver(ctx, t, &span{partition: s.partition, records: s.records[:half], next: s.records[half].Offset}); err != nil {
		return err
	}
	return w.deliver(ctx, t, &span{partition: s.partition, records: s.records[half:], next: s.next})
}
