package postgres

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A chunk is records that were read from a table, and what they do to its progress.
type chunk struct {
	batch
	after []string        // where a scan goes on
	part  *loadPart       // with the first chunk of a snapshot
	ends  map[int32]int64 // with the first chunk of a reload: up to where it has read the topic
	last  bool

	// newer says that it must be dated after the chunks before it.
	newer bool
}

// A sender hands a chunk to the session's goroutine.
type sender func(context.Context, *chunk) error

// A chunk ends at either size.
const chunkRows, chunkBytes = 4096, 1 << 20

// A chunker fills chunks, and sends them in turn.
type chunker struct {
	*chunk
	send sender
}

func (c *chunker) full() bool { return len(c.records) >= chunkRows || len(c.bytes) >= chunkBytes }

func (c *chunker) flush(ctx context.Context) error {
	sent := c.chunk
	c.chunk = &chunk{batch: batch{records: make([]kgo.Record, 0, len(sent.records)), bytes: make([]byte, 0, len(sent.bytes)*9/8)}}
	return c.send(ctx, sent)
}

// load copies the rows that a table has, from after a key.
func (s *scanner) load(ctx context.Context, name string, p *setup, after []string, send sender) error {
	if after == nil {
		if err := s.awaitAllWriters(ctx, name); err != nil {
			return err
		}
	}
	return s.copyRange(ctx, name, p, scan{order: p.relation.key, after: after}, send)
}

// awaitAllWriters returns once every transaction that has written by now has ended. What those
// wrote to a table before it was published will never be in the stream, so its load must see it.
func (s *scanner) awaitAllWriters(ctx context.Context, table string) error {
	var xid string
	if err := s.db.QueryRow(ctx, `SELECT pg_current_xact_id()::text`).Scan(&xid); err != nil {
		return classify(err)
	}
	return s.db.await(ctx, table, "the transactions that were open when it was published to end", func() (ended bool, err error) {
		err = s.db.QueryRow(ctx, `SELECT pg_snapshot_xmin(pg_current_snapshot()) > $1::text::xid8`, xid).Scan(&ended)
		return ended, err
	})
}

// copyRange sends the rows of a scan under one snapshot. The last chunk may be empty.
func (s *scanner) copyRange(ctx context.Context, name string, p *setup, sc scan, send sender) error {
	return s.inTurn(ctx, func() error {
		return s.withSnapshot(ctx, name, p, func(ctx context.Context, sn *tableSnapshot) error { return sn.copyRange(ctx, sc, send) })
	})
}

func (sn *tableSnapshot) copyRange(ctx context.Context, sc scan, send sender) error {
	e := sn.setup.encoder
	sn.part.After = sc.after
	out := chunker{&chunk{part: &sn.part}, send}
	orderAt, last := make([]int, len(sc.order)), make([][]byte, len(sc.order))
	for i, a := range sc.order {
		orderAt[i] = e.index(a.Name)
	}
	flush := func() error {
		if len(out.records) > 0 {
			out.after = texts(last)
		}
		return out.flush(ctx)
	}
	err := sn.each(ctx, sc, func(row [][]byte) error {
		if err := e.add(&out.batch, row, nil, false); err != nil {
			return err
		}
		for i, at := range orderAt {
			last[i] = append(last[i][:0], row[at]...)
		}
		if out.full() {
			return flush()
		}
		return nil
	})
	// The rows before a bad one are sent, so that each retry starts at that row.
	out.last = err == nil
	if err == nil || len(out.records) > 0 && ctx.Err() == nil {
		return cmp.Or(flush(), err)
	}
	return err
}

func texts(values [][]byte) []string {
	all := make([]string, len(values))
	for i, v := range values {
		all[i] = string(v)
	}
	return all
}
