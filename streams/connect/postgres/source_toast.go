package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/pgavro"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/snapshot"
)

// An incomplete is an update that lacks some values. PostgreSQL leaves out each TOASTed value
// that did not change, unless the table has REPLICA IDENTITY FULL. The source does not set that,
// since with it the server refuses all updates once any publication leaves out a column.
//
// The key's last record in the topic has those values, but is costly to find. The table is quick
// to read, but may have later ones. So they come from the first of these that is known to be right:
//
//  1. The last record, if it is still in memory.
//  2. The table, if its row is still the one that this update's transaction wrote with its first
//     command. A later command may have changed the value, or put another row under the key.
//  3. The table, if its large values have the digest of the last record's.
//  4. The last record, fetched from Kafka.
//
// Only if there is no last record, as after a dead letter, does the table serve without proof.
// If the row is gone too the update is left out, and its delete follows. If nothing serves, the table is reloaded.
type incomplete struct {
	change
	encoder  *encoder
	row      [][]byte
	missing  []int
	previous []byte // the record key that the row had before; nil if the topic does not have that version
}

// addIncomplete appends the whole row. It may return errUnindexed.
func (s *changeEncoder) addIncomplete(ctx context.Context, t *table, b *batch, u incomplete) error {
	e := u.encoder
	unknown := func(cause error) error {
		return reloadError(fmt.Sprintf("an update left out the unchanged value of column %q, and %v", e.columns[u.missing[0]].Name, cause))
	}
	if slices.ContainsFunc(u.missing, func(i int) bool { return e.columns[i].Key }) {
		return unknown(errors.New("with it a part of the key"))
	}
	if t.history == nil {
		t.history = &history{link: s.link, schemas: s.schemas, topic: t.Topic, recent: map[string]recentRecord{}}
	}
	// Under another encoder the table may have been rewritten, and after a dead letter the topic may be stale.
	recent, inMemory := t.history.recent[string(u.previous)]
	if inMemory && recent.encoder == e && !t.DeadLettered {
		if kept := u.keptFrom(e.layout, recent.record.Value); kept != nil {
			return e.addChange(b, u.row, kept, false)
		}
	}

	now, readErr := s.readAgain(ctx, t, u)
	switch {
	case retry.Transient(readErr), errors.Is(readErr, errLocked):
		return readErr
	case readErr != nil && t.DeadLettered:
		return unknown(fmt.Errorf("the row cannot be read again: %w", readErr))
	case !now.visible && t.DeadLettered:
		return errNotVisible
	case now.sameOtherwise && (now.xmin == u.xid && now.firstCommand || t.DeadLettered), !inMemory && t.history.confirms(u, now.filled):
		return e.addChange(b, now.filled, nil, false)
	}

	kept, err := t.history.keptFromTopic(ctx, t, u)
	switch {
	case err != nil:
		return err
	case kept != nil:
		return e.addChange(b, u.row, kept, false)
	case readErr != nil:
		return unknown(fmt.Errorf("neither the topic nor the table has it: %w", readErr))
	case !now.visible:
		return errNotVisible
	case now.filled == nil:
		return nil
	}
	return e.addChange(b, now.filled, nil, false)
}

// The server sends a commit a moment before queries see it, or longer if it waits for a standby.
var errNotVisible = retry.Later(errors.New("an update's transaction has yet to become visible"))

// keptFrom returns the Avro of the missing values by their columns, or nil if an earlier record lacks one.
func (u incomplete) keptFrom(layout *pgavro.Layout, value []byte) (kept [][]byte) {
	fields := split(layout, value)
	if fields == nil {
		return nil
	}
	kept = make([][]byte, len(u.row))
	for _, i := range u.missing {
		at := layout.Find(u.encoder.layout, i)
		if at < 0 || len(fields[at]) == 1 { // a null, which is never TOASTed
			return nil
		}
		kept[i] = fields[at]
	}
	return kept
}

// A currentRow is what the table has now under an update's key.
type currentRow struct {
	visible       bool     // the update had become so
	filled        [][]byte // the update's row with the table's values in its gaps; nil if there is no row
	sameOtherwise bool     // the other columns are as the update left them
	xmin          uint32
	firstCommand  bool // of the transaction xmin has written the row
}

// readTimeout keeps a slow query from holding up the others, and the open Kafka transaction.
const readTimeout = 2 * time.Second

func (s *changeEncoder) readAgain(ctx context.Context, t *table, u incomplete) (now currentRow, err error) {
	var names, conditions []string
	var key [][]byte
	for i, c := range u.encoder.columns {
		names = append(names, quote(c.Name))
		if c.Key {
			key = append(key, u.row[i])
			conditions = append(conditions, fmt.Sprint(quote(c.Name), " = $", len(key)))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	// cmin shares its place with cmax, so it says nothing once another command has touched the row.
	answer, err := s.db.queryRow(ctx, "SELECT pg_current_snapshot(), found.* FROM (SELECT) one LEFT JOIN (SELECT xmin, cmin = '0' AND xmax = '0', "+strings.Join(names, ", ")+
		" FROM "+t.setup.relation.only()+" WHERE "+strings.Join(conditions, " AND ")+") found ON true", key, nil)
	if err != nil {
		return now, err
	}
	var taken snapshot.Snapshot
	err = taken.UnmarshalText(answer[0])
	now.visible = taken.Sees(u.xid)
	if err != nil || answer[1] == nil {
		return now, err
	}
	xmin, err := strconv.ParseUint(string(answer[1]), 10, 32)
	now.xmin, now.filled, now.sameOtherwise = uint32(xmin), slices.Clone(u.row), true
	now.firstCommand = string(answer[2]) == "t"
	for i, text := range answer[3:] {
		if slices.Contains(u.missing, i) {
			now.filled[i] = text
		} else if !bytes.Equal(text, u.row[i]) {
			now.sameOtherwise = false
		}
	}
	return now, err
}
