package clickhouse

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/connect/internal/feed"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// encode gives a span its block. It changes the table as the rows need, and rejects
// the records that it cannot hold, which it takes out of the span.
func (w *writer) encode(ctx context.Context, t *feed.Tenure, s *span) error {
	for {
		s.block = newBlock(w.table)
		kept, letters, change, err := w.fill(s.block, s.records)
		switch {
		case err != nil:
		case change != "":
			err = w.table.change(ctx, change)
		case len(letters) > 0:
			s.records, err = kept, t.Reject(ctx, letters...)
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// fill stops at the first row for which the table has to change. Refusals and changes are
// rare, so the block is made anew after them, and no vector has to take anything back.
func (w *writer) fill(b *block, records []*kgo.Record) (kept []*kgo.Record, letters []feed.Letter, change string, err error) {
	type form struct {
		*rows.Layout
		deleted bool
	}
	objections := map[form]error{}
	kept = make([]*kgo.Record, 0, len(records))
	for _, record := range records {
		row, err := w.decoder.Decode(record.Key, record.Value)
		if errors.Is(err, rows.ErrBadRecord) {
			letters = append(letters, feed.Letter{Record: record, Reason: feed.Undecodable, Cause: err})
			continue
		} else if err != nil {
			return nil, nil, "", err
		}
		objection, known := objections[form{row.Layout, row.Deleted}]
		if !known {
			if objection = w.table.objection(row); objection == nil {
				if change := w.table.changeFor(row); change != "" {
					return nil, nil, change, nil
				}
			}
			objections[form{row.Layout, row.Deleted}] = objection
		}
		if objection == nil {
			objection = b.add(record, row)
		}
		if objection != nil {
			letters = append(letters, feed.Letter{Record: record, Reason: feed.Refused, Cause: objection})
		} else if kept = append(kept, record); b.rows == sampleRows {
			b.expect(len(records))
		}
	}
	return kept, letters, "", nil
}
