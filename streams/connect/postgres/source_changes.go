package postgres

import (
	"bytes"
	"context"
	"errors"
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
	leaf     uint32 // the table or the partition that it is in, if the server has just described that; or 0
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
	tables  *tableSet
}

// encode returns a change's records, without those that the load has covered. It leaves nothing half done.
func (s *changeEncoder) encode(ctx context.Context, t *table, c change) (b batch, err error) {
	if len(t.Parts) > 0 && t.Parts[0].sees(c) {
		return b, nil
	}
	if c.old == nil && c.now == nil {
		return b, reloadError("it was truncated")
	}
	e, err := s.encoderFor(ctx, t, c.relation)
	if err != nil {
		return b, err
	}
	if !c.insert && slices.ContainsFunc(e.keyAt, func(i int) bool { return c.relation.Columns[e.shapeAt[i]].Flags&inIdentity == 0 }) {
		return b, reloadError("a row was changed under a replica identity that lacks the key")
	}
	if !t.shape.hasKept(c) {
		s.tables.reloadAfterBacklog(t, newPartition)
	}
	old, _ := e.rowOf(c.old, nil)
	row, missing := e.rowOf(c.now, old)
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

// rowOf returns a tuple's values in the encoder's columns, with those that an update has left
// out filled in from the old row. It returns the indexes of those that are not there either.
func (e *encoder) rowOf(tuple *pglogrepl.TupleData, old [][]byte) (row [][]byte, missing []int) {
	if tuple == nil {
		return nil, nil
	}
	row = make([][]byte, len(e.shapeAt))
	for i, at := range e.shapeAt {
		switch {
		case at >= len(tuple.Columns): // it was added since
		case tuple.Columns[at].DataType != pglogrepl.TupleDataTypeToast:
			row[i] = tuple.Columns[at].Data
		case old != nil && old[i] != nil:
			row[i] = old[i]
		default:
			missing = append(missing, i)
		}
	}
	return row, missing
}

var errUnknownColumns = errors.New("a change has other columns than the table is known to have")

// encoderFor takes the table's stored shape, or else moves it on to the one that was last found.
// The server describes columns by name alone, so of any other there is no telling which are renamed or excluded.
func (s *changeEncoder) encoderFor(ctx context.Context, t *table, m *pglogrepl.RelationMessage) (e *encoder, err error) {
	if t.described == m {
		return t.encoder, nil
	}
	switch {
	case t.shape != t.setup.shape && len(m.Columns) == len(t.shape.Columns) && t.shape.startsWith(m, t.Key):
		e, err = s.schemas.newEncoder(ctx, t.name, t.setup.out, t.shape, t.Key)
		if err == nil && e.keyID != t.KeySchema {
			err = errUnknownColumns
		}
	case t.setup.shape.startsWith(m, t.Key):
		s.tables.takeShape(t)
		e = t.setup.encoder
	default:
		err = errUnknownColumns
	}
	if err != nil {
		return nil, err
	}
	t.described, t.encoder = m, e
	return e, nil
}

// startsWith reports whether a relation has the shape's columns, or the first of them, with those of a key.
func (s *shape) startsWith(m *pglogrepl.RelationMessage, key []string) bool {
	return len(m.Columns) <= len(s.Columns) &&
		!slices.ContainsFunc(key, func(name string) bool { return s.index(name) < 0 || s.index(name) >= len(m.Columns) }) &&
		slices.EqualFunc(m.Columns, s.Columns[:len(m.Columns)], func(sent *pglogrepl.RelationMessageColumn, c column) bool {
			return sent.Name == c.Name && sent.DataType == c.Type && sent.TypeModifier == c.Modifier
		})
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
