package postgres

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// A change is one to a row, or a truncate if it has no rows.
type change struct {
	position
	xid      uint32
	relation *pglogrepl.RelationMessage
	old, now *pglogrepl.TupleData
	insert   bool // an update too may come without its old row
}

// inIdentity flags a column of a relation's replica identity.
const inIdentity = 1

// A changeEncoder turns a table's changes into records.
type changeEncoder struct {
	link    *link.Link
	db      *database
	schemas *schemas
}

// encode returns a change's records, without those that the load has covered. It leaves nothing half done.
func (s *changeEncoder) encode(ctx context.Context, t *table, c change) (b batch, err error) {
	if len(t.Parts) > 0 && t.Parts[0].sees(c) {
		return b, nil
	}
	if c.old == nil && c.now == nil {
		return b, invalidated(t.Topic, "it was truncated, which does not say what rows went")
	}
	if !c.insert && slices.ContainsFunc(c.relation.Columns, func(column *pglogrepl.RelationMessageColumn) bool {
		return column.Flags&inIdentity == 0 && slices.Contains(t.Key, column.Name)
	}) {
		return b, invalidated(t.Topic, "a row was changed under a replica identity that lacks the key, which does not say what key the row had")
	}
	e, err := s.encoderFor(ctx, t, c.relation)
	if err != nil {
		return b, err
	}
	old, _ := rowOf(c.old, nil)
	row, missing := rowOf(c.now, old)
	previous := row
	// A new key is a delete and an insert, and the two may lie in different parts of the load.
	if old != nil && (row == nil || slices.ContainsFunc(e.keyAt, func(i int) bool { return !bytes.Equal(old[i], row[i]) })) {
		covered, err := s.covered(ctx, t, c, e, old)
		previous = nil
		if err == nil && !covered {
			previous, err = old, e.addChange(&b, old, nil, true)
		}
		if err != nil {
			return b, err
		}
	}
	if row == nil {
		return b, nil
	}
	switch covered, err := s.covered(ctx, t, c, e, row); {
	case covered || err != nil:
		return b, err
	case len(missing) > 0:
		err = s.addIncomplete(ctx, t, &b, incomplete{c, e, row, missing, e.keyOf(previous)})
		return b, err
	}
	err = e.addChange(&b, row, nil, false)
	return b, err
}

// rowOf fills in the values that an update has left out from the old row. It
// returns the indexes of those that are not there either.
func rowOf(tuple *pglogrepl.TupleData, old [][]byte) (row [][]byte, missing []int) {
	if tuple == nil {
		return nil, nil
	}
	row = make([][]byte, len(tuple.Columns))
	for i, column := range tuple.Columns {
		switch {
		case column.DataType != pglogrepl.TupleDataTypeToast:
			row[i] = column.Data
		case i < len(old) && old[i] != nil:
			row[i] = old[i]
		default:
			missing = append(missing, i)
		}
	}
	return row, missing
}

func (s *changeEncoder) encoderFor(ctx context.Context, t *table, m *pglogrepl.RelationMessage) (*encoder, error) {
	if t.described == m {
		return t.encoder, nil
	}
	attributes := make([]attribute, len(m.Columns))
	for i, c := range m.Columns {
		attributes[i] = attribute{Name: c.Name, Type: c.DataType, Modifier: c.TypeModifier}
	}
	e, err := s.schemas.newEncoder(ctx, s.db, t.name, t.setup.out, attributes, t.Key)
	if err != nil {
		return nil, err
	}
	now := t.binding
	now.KeySchema = e.keyID
	if err := t.checkSame(now); err != nil {
		return nil, fmt.Errorf("%w; %s", err, reloadAdvice(t.Topic))
	}
	t.described, t.encoder = m, e
	return e, nil
}

func (p loadPart) sees(c change) bool { return c.LSN < p.LSN && p.Snapshot.Sees(c.xid) }

// covered reports whether the load read a row after a change to it. Later parts
// have later snapshots and larger keys, so that takes one comparison.
func (s *changeEncoder) covered(ctx context.Context, t *table, c change, e *encoder, row [][]byte) (bool, error) {
	i := slices.IndexFunc(t.Parts, func(p loadPart) bool { return p.sees(c) })
	if i < 0 || t.Parts[i].After == nil {
		return i >= 0, nil
	}
	after := t.Parts[i].After
	if first := e.keyAt[0]; e.columns[first].Type.Integer() && string(row[first]) != after[0] {
		a, errA := strconv.ParseInt(string(row[first]), 10, 64)
		b, errB := strconv.ParseInt(after[0], 10, 64)
		if errA == nil && errB == nil {
			return a > b, nil
		}
	}
	// Only the server knows the order of other types, and of text under a collation.
	var sides [2][]string
	var arguments [][]byte
	var types []uint32
	for k, a := range t.setup.relation.key {
		for side, text := range [][]byte{row[e.keyAt[k]], []byte(after[k])} {
			arguments, types = append(arguments, text), append(types, a.Type)
			sides[side] = append(sides[side], fmt.Sprint("$", len(arguments))+a.Collate)
		}
	}
	return s.db.ask(ctx, "SELECT ("+strings.Join(sides[0], ", ")+") > ("+strings.Join(sides[1], ", ")+")", arguments, types)
}
