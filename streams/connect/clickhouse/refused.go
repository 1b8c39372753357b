package clickhouse

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/connect/internal/feed"
)

// compareRefused is for records that the table took and would now refuse, because someone has changed a column.
// It encodes them for the types that the refusals advise, so a row passes only if the server's cast has kept its value.
func (c *comparer) compareRefused(ctx context.Context, letters []feed.DeadLetter) (*difference, error) {
	m, refused := &c.partition.metadata, map[int64]bool{}
	for _, l := range letters {
		if offset := l.Record.Offset; l.Reason == feed.Refused && offset >= m.GapsFrom && !c.isDeadLetter(offset) {
			refused[offset] = true
		}
	}
	if len(refused) == 0 {
		return nil, nil
	}
	wide, view := *c, *c.table
	wide.table, view.columns = &view, slices.Clone(view.columns)
	for {
		i := slices.IndexFunc(letters, func(l feed.DeadLetter) bool { return refused[l.Record.Offset] })
		if i < 0 {
			break
		}
		misfit, ok := errors.AsType[misfitError](letters[i].Cause)
		place := columnNamed(view.columns, misfit.fit.name)
		if !ok || view.columns[place].String() == misfit.fit.String() {
			return &difference{kind: rowMissing, offset: letters[i].Record.Offset}, nil
		}
		view.columns[place].dataType, view.widened = misfit.fit.dataType, append(view.widened, misfit.fit.name)
		d := (&span{partition: c.partition, records: c.records, asItIs: true}).fill(&view)
		if d.failure != nil {
			return nil, d.failure
		}
		letters = d.letters
	}
	b, kept, _, err := wide.encode(c.records)
	if err != nil {
		return nil, err
	}
	return wide.compareBlock(ctx, b, kept, func(r *kgo.Record) bool { return refused[r.Offset] })
}

// isDeadLetter is for a record that the table refuses. Within a joined gap it guesses so, until the dead-letter topic has been read.
func (c *comparer) isDeadLetter(offset int64) bool {
	gaps := &c.partition.metadata.Gaps
	i := gaps.find(offset)
	switch {
	case i < 0:
		return false
	case c.listed[i]:
		return c.deadLetters[offset]
	}
	c.guessed = c.guessed || gaps[i].Until-gaps[i].From > gaps[i].Count
	return true
}
