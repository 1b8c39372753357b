package clickhouse

import (
	"context"
	"errors"
	"runtime"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/connect/internal/feed"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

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

// encodeSpans gives each span its block. It changes the table as the rows need, and rejects the
// records that it cannot hold, which it takes out of their spans. Both are rare, so a block
// is made anew after them, and no vector has to take anything back.
func encodeSpans(ctx context.Context, gen *feed.Generation, into *table, spans []*span) error {
	each(spans, runtime.GOMAXPROCS(0), func(s *span) { s.draft = s.fill(into) })
	seen := into.description
	for _, s := range spans {
		if !s.clean() && into.description != seen { // it was judged by the table as that was
			s.draft = s.fill(into)
		}
		for ; !s.clean(); s.draft = s.fill(into) {
			err := s.failure
			switch {
			case err != nil:
			case s.change != "":
				err = into.change(ctx, s.change)
			default:
				s.records, err = s.kept, gen.Reject(ctx, s.letters...)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// A draft is one try at a span's block.
type draft struct {
	block   *block
	kept    []*kgo.Record
	letters []feed.DeadLetter
	change  string // the statement that some row needs first
	failure error
}

func (d *draft) clean() bool { return d.failure == nil && d.change == "" && len(d.letters) == 0 }

// fill only reads the table, so the spans of different partitions may be filled at once.
func (s *span) fill(t *table) draft {
	type form struct {
		*rows.Layout
		deleted bool
	}
	rejections := map[form]error{}
	d := draft{block: newBlock(t), kept: make([]*kgo.Record, 0, len(s.records))}
	for _, record := range s.records {
		s.decoder.Release() // the block has copied the last row
		row, err := s.decoder.Decode(record.Key, record.Value)
		if errors.Is(err, rows.ErrBadRecord) {
			d.letters = append(d.letters, feed.DeadLetter{Record: record, Reason: feed.Undecodable, Cause: err})
			continue
		} else if err != nil {
			return draft{failure: err}
		}
		rejection, known := rejections[form{row.Layout, row.Deleted}]
		if !known {
			rejection = t.rejection(row)
			if rejection == nil {
				if change := t.changeFor(row); change != "" {
					return draft{change: change}
				}
			}
			rejections[form{row.Layout, row.Deleted}] = rejection
		}
		if rejection == nil {
			rejection = d.block.add(record, row)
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
