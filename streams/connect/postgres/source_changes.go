package postgres

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/weirstreams/weir/streams/connect"
)

// A reading is where the stream is.
type reading struct {
	lsn           pglogrepl.LSN // every commit before it has been read
	inTransaction bool          // the one that commits at lsn
	xid           uint32
	ordinals      map[uint32]int64 // by relation: its changes so far in this transaction
	relations     map[uint32]*pglogrepl.RelationMessage
}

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

// steer opens the stream, or takes it back for a table that has missed changes and can now go on.
func (s *session) steer(ctx context.Context) (err error) {
	s.settle()
	from, needed := s.checkpoint.LSN, s.stream == nil
	for _, t := range s.tables {
		if t.progress != nil && (t.state == connect.Following || !t.behind) {
			from, needed = min(from, t.Position.LSN), needed || t.behind
		}
	}
	if !needed {
		return nil
	}
	// No transaction may stay open while the server is waited for.
	if err := s.commit(ctx); err != nil {
		return err
	}
	s.closeStream()
	for _, t := range s.tables {
		t.behind = t.progress != nil && t.Position.LSN < from
	}
	s.reading = reading{lsn: from, ordinals: map[uint32]int64{}, relations: map[uint32]*pglogrepl.RelationMessage{}}
	s.stream, err = s.openStream(ctx, from)
	return err
}

func (s *session) closeStream() {
	if s.stream != nil {
		s.stream.close()
		s.stream = nil
	}
}

func (s *session) receive(ctx context.Context, item streamItem) error {
	switch m := item.message.(type) {
	case nil:
		if !s.reading.inTransaction {
			s.pass(item.passed)
		}
	case *pglogrepl.BeginMessage:
		s.pass(m.FinalLSN)
		s.reading.inTransaction, s.reading.xid = true, m.Xid
		clear(s.reading.ordinals)
	case *pglogrepl.CommitMessage:
		s.reading.inTransaction = false
		s.pass(m.TransactionEndLSN)
	case *pglogrepl.RelationMessage:
		s.reading.relations[m.RelationID] = m
	case *pglogrepl.InsertMessage:
		return s.follow(ctx, m.RelationID, change{now: m.Tuple, insert: true})
	case *pglogrepl.UpdateMessage:
		return s.follow(ctx, m.RelationID, change{old: m.OldTuple, now: m.NewTuple})
	case *pglogrepl.DeleteMessage:
		return s.follow(ctx, m.RelationID, change{old: m.OldTuple})
	case *pglogrepl.TruncateMessage:
		for _, oid := range m.RelationIDs {
			if err := s.follow(ctx, oid, change{}); err != nil {
				return err
			}
		}
	}
	return nil
}

// pass notes that every commit before an LSN has been read. The tables move up when that is stored.
func (s *session) pass(lsn pglogrepl.LSN) {
	s.reading.lsn, s.checkpoint.LSN = max(s.reading.lsn, lsn), max(s.checkpoint.LSN, lsn)
}

// catchUp moves a table that has missed nothing to where the stream is.
func (s *session) catchUp(t *table) {
	if here := (position{LSN: s.reading.lsn}); t.progress != nil && !t.behind && t.Position.before(here) {
		t.Position = here
	}
}

// follow delivers a change, unless it has been delivered or its table must wait.
func (s *session) follow(ctx context.Context, oid uint32, c change) error {
	c.position, c.xid, c.relation = position{s.reading.lsn, s.reading.ordinals[oid]}, s.reading.xid, s.reading.relations[oid]
	s.reading.ordinals[oid]++
	t := s.byRelation[oid]
	if t == nil || t.behind || t.Spoiled != "" || c.before(t.Position) {
		return nil
	}
	t.Position = c.position
	if t.state != connect.Following {
		t.behind = true
		return nil
	}
	b, err := s.encode(ctx, t, c)
	if err != nil {
		t.behind, t.stuck = true, &c
		return s.setAside(ctx, t, err)
	}
	t.Position.Ordinal++
	if t.history != nil {
		s.remember(t, b)
	}
	return s.deliver(ctx, t, b, promptly)
}

// encode returns a change's records, without those that the load has covered. It leaves nothing half done.
func (s *session) encode(ctx context.Context, t *table, c change) (b batch, err error) {
	if len(t.Parts) > 0 && t.Parts[0].sees(c) {
		return b, nil
	}
	if c.old == nil && c.now == nil {
		return b, spoiled(t.Topic, "it was truncated, which does not say what rows went")
	}
	if !c.insert && slices.ContainsFunc(c.relation.Columns, func(column *pglogrepl.RelationMessageColumn) bool {
		return column.Flags&inIdentity == 0 && slices.Contains(t.Key, column.Name)
	}) {
		return b, spoiled(t.Topic, "a row was changed under a replica identity that lacks the key, which does not say what key the row had")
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

func (s *session) encoderFor(ctx context.Context, t *table, m *pglogrepl.RelationMessage) (*encoder, error) {
	if t.described == m {
		return t.encoder, nil
	}
	attributes := make([]attribute, len(m.Columns))
	for i, c := range m.Columns {
		attributes[i] = attribute{Name: c.Name, Type: c.DataType, Modifier: c.TypeModifier}
	}
	e, err := s.newEncoder(ctx, s.pool, t.name, t.setup.out, attributes, t.Key)
	if err != nil {
		return nil, err
	}
	now := t.binding
	now.KeySchema = e.keyID
	if err := t.admits(now); err != nil {
		return nil, fmt.Errorf("%w; %s", err, reloadAdvice(t.Topic))
	}
	t.described, t.encoder = m, e
	return e, nil
}

func (p loadPart) sees(c change) bool { return c.LSN < p.LSN && p.Snapshot.Sees(c.xid) }

// covered reports whether the load read a row after a change to it. Later parts
// have later snapshots and larger keys, so that takes one comparison.
func (s *session) covered(ctx context.Context, t *table, c change, e *encoder, row [][]byte) (bool, error) {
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
	return s.ask(ctx, "SELECT ("+strings.Join(sides[0], ", ")+") > ("+strings.Join(sides[1], ", ")+")", arguments, types)
}
