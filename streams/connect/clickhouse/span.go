package clickhouse

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/connect/internal/feed"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// A span is the records of a partition from its committed offset up to next: one insert.
type span struct {
	*partition
	records []*kgo.Record
	next    int64
	asItIs  bool // the table is not to be changed for them

	draft
	forViews bool  // a view has failed on it, and has not been sent it since
	err      error // of its insert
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

// encodeSpans gives each span its block. It changes the table as the rows need, and rejects the
// records that it cannot hold, which it takes out of their spans. Both are rare, so blocks
// are made anew after them, and no vector has to take anything back.
func encodeSpans(ctx context.Context, gen *feed.Generation, into *table, spans []*span) error {
	for unfilled := spans; len(unfilled) > 0; {
		if n, ok := into.rewriteUnderWay(); ok {
			if err := into.rewrite(ctx, n); err != nil {
				return err
			}
			continue
		}
		each(unfilled, runtime.GOMAXPROCS(0), func(s *span) { s.draft = s.fill(into) })
		unfilled = nil
		if i := slices.IndexFunc(spans, func(s *span) bool { return s.change != "" }); i >= 0 {
			if err := into.change(ctx, spans[i].change); err != nil {
				return err
			}
			unfilled = spans
			continue
		}
		for _, s := range spans {
			if s.failure != nil {
				return s.failure
			}
			if len(s.letters) == 0 {
				continue
			}
			if err := s.reject(ctx, gen, s.letters...); err != nil {
				return err
			}
			s.records, unfilled = s.kept, append(unfilled, s)
		}
	}
	return nil
}

// A draft is one try at a span's block.
type draft struct {
	block   *block
	after   clock
	kept    []*kgo.Record
	letters []feed.DeadLetter
	change  string // the statement that some row needs first
	failure error
}

// A form is what the records of one pair of schemas have in common.
type form struct {
	*binding
	rejection error

	// until is the version after which such a record may bring a column's earlier name back.
	until int64
}

// fill only reads the table, so the spans of different partitions may be filled at once.
func (s *span) fill(t *table) draft {
	forms, now := map[*rows.Layout]*form{}, time.Now().UnixMilli()
	d := draft{
		block: &block{table: t, rewrites: t.rewrites(), ranked: s.metadata.Ranked},
		after: s.metadata.clock, kept: make([]*kgo.Record, 0, len(s.records)),
	}
	var layout *rows.Layout
	var f *form
	for _, record := range s.records {
		s.decoder.Release() // the block has copied the last row
		version := d.after.version(record, now)
		row, err := s.decoder.Decode(record.Key, record.Value)
		if errors.Is(err, rows.ErrBadRecord) {
			d.letters = append(d.letters, feed.DeadLetter{Record: record, Reason: feed.Undecodable, Cause: err})
			continue
		} else if err != nil {
			return draft{failure: err}
		}
		if row.Layout != layout {
			layout, f = row.Layout, forms[row.Layout]
		}
		if f == nil || version > f.until {
			f = &form{rejection: t.rejection(row), until: t.nextNoteAfter(version)}
			if f.rejection == nil {
				n := note{Topic: record.Topic, Schema: schemaOf(record, row), At: version}
				if change, err := t.changeFor(row, n); change != "" && !s.asItIs || err != nil {
					return draft{change: change, failure: err}
				}
				f.binding, f.rejection = d.block.bind(layout, n.Schema)
			}
			forms[layout] = f
		}
		rejection := f.rejection
		if rejection == nil {
			rejection = d.block.add(f.binding, record, row, version)
		}
		if rejection != nil {
			d.letters = append(d.letters, feed.DeadLetter{Record: record, Reason: feed.Refused, Cause: rejection})
			continue
		}
		d.kept = append(d.kept, record)
		if d.block.rows == sampleRows {
			d.block.expect(len(s.records))
		}
	}
	return d
}
