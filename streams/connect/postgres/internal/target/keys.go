package target

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// keysTable orders the records of a topic whose keys move between partitions. It has each
// key's hash, and the partition and rank of the record that its row, or its absence, is from.
const (
	keysTable   = "weir_sink_keys"
	keysColumns = `(app_id text NOT NULL, key uuid NOT NULL, partition integer NOT NULL, rank bigint NOT NULL, PRIMARY KEY (app_id, key))`
)

func (c *connection) keysName() Name { return Name{c.name.schema, keysTable} }

// startOrdering needs no entry for the rows that are there, since their keys had yet to move.
func (w *write) startOrdering(ctx context.Context) error {
	if err := w.createBeside(ctx, w.keysName(), keysColumns); err != nil {
		return err
	}
	w.log.Info("a key may be in several partitions, so from now on timestamps order its records", "table", w.keysName().String())
	w.shared.keysMove = true
	_, err := w.conn.Exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE app_id = $1", w.keysName()), w.app) // from before a reset
	return w.cannotOrder(err)
}

// rank is a record's timestamp. Within a millisecond, one in the partition where its key now
// belongs comes last, and a tombstone first, as when a key's schema changes.
func (w *write) rank(row int) int64 {
	rank := 4 * w.record(row).Timestamp.UnixMilli()
	if w.AtHome(w.record(row)) {
		rank += 2
	}
	if !w.rows[row].Deleted {
		rank++
	}
	return rank
}

type keyHash = [16]byte

type place struct {
	partition int32
	rank      int64
}

// appendLastingKey appends a valid key in a form that stays the same when its types are widened.
func (p *plan) appendLastingKey(dst []byte, row *rows.Row) []byte {
	for _, b := range p.key {
		start := len(dst)
		dst = b.from.AppendText(dst, &row.Values[b.field])
		switch text := dst[start:]; {
		case b.Base == "numeric" && bytes.Contains(text, []byte(".")) && !bytes.ContainsAny(text, "eE"):
			dst = bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
		case b.Base == "timestamp" || b.Base == "timestamptz":
			dst = bytes.TrimSuffix(bytes.TrimSuffix(dst, []byte("+00:00")), []byte("T00:00:00"))
		}
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(dst)-start))
	}
	return dst
}

// dropOutranked takes out the rows whose key has a later record in another partition.
func (w *write) dropOutranked(ctx context.Context) error {
	var (
		hashes  = make([]*keyHash, len(w.rows)) // nil for a row that will be refused
		winners = map[keyHash]place{}
		key     []byte
		err     error
	)
	for i := range w.rows {
		p := w.plans[w.rows[i].Layout]
		key, err = p.appendKey(key[:0], &w.rows[i])
		if err != nil {
			continue
		}
		sum := sha256.Sum256(p.appendLastingKey(key[:0], &w.rows[i]))
		hashes[i] = (*keyHash)(sum[:])
		at := place{w.record(i).Partition, w.rank(i)}
		if best, seen := winners[*hashes[i]]; !seen || best.partition == at.partition || best.rank <= at.rank {
			winners[*hashes[i]] = at
		}
	}
	// In one order for all instances, so that they do not deadlock.
	keys := slices.SortedFunc(maps.Keys(winners), func(a, b keyHash) int { return bytes.Compare(a[:], b[:]) })
	partitions, ranks := make([]int32, len(keys)), make([]int64, len(keys))
	for i, key := range keys {
		partitions[i], ranks[i] = winners[key].partition, winners[key].rank
	}
	found, _ := w.conn.Query(ctx, fmt.Sprintf(`
		INSERT INTO %s AS k SELECT $1, unnest($2::uuid[]), unnest($3::integer[]), unnest($4::bigint[])
		ON CONFLICT (app_id, key) DO UPDATE SET partition = excluded.partition, rank = excluded.rank
		WHERE k.partition = excluded.partition OR k.rank <= excluded.rank RETURNING key`, w.keysName()), w.app, keys, partitions, ranks)
	var hash keyHash
	taken := make(map[keyHash]bool, len(keys))
	_, err = pgx.ForEachRow(found, []any{&hash}, func() error {
		taken[hash] = true
		return nil
	})
	if err != nil {
		return w.cannotOrder(err)
	}
	w.keepRows(func(i int) bool {
		return hashes[i] == nil || taken[*hashes[i]] && winners[*hashes[i]].partition == w.record(i).Partition
	})
	return nil
}

// onlyWinners returns those of some rows with valid keys that no record in another partition has outranked. It changes nothing.
func (w *write) onlyWinners(ctx context.Context, some []int) ([]int, error) {
	if !w.shared.keysMove || len(some) == 0 {
		return some, nil
	}
	keys, partitions := make([]keyHash, len(some)), make([]int32, len(some))
	for n, i := range some {
		sum := sha256.Sum256(w.plans[w.rows[i].Layout].appendLastingKey(nil, &w.rows[i]))
		keys[n], partitions[n] = keyHash(sum[:]), w.record(i).Partition
	}
	found, _ := w.conn.Query(ctx, fmt.Sprintf(`
		SELECT place FROM unnest($2::uuid[], $3::integer[], $4::integer[]) sent (key, partition, place)
		WHERE NOT EXISTS (SELECT FROM %s k WHERE app_id = $1 AND k.key = sent.key AND k.partition <> sent.partition)`, w.keysName()), w.app, keys, partitions, some)
	winners, err := pgx.CollectRows(found, pgx.RowTo[int])
	return winners, w.cannotOrder(err)
}

func (c *connection) cannotOrder(err error) error {
	switch codeOf(err) {
	case noPrivilege:
		return fmt.Errorf("cannot order the records of keys that move: %w. Run:\n  GRANT SELECT, INSERT, UPDATE, DELETE ON %s TO %s", err, c.keysName(), quote(c.role))
	case noTable:
		return fmt.Errorf("table %s, which orders the records of keys that move, is gone. %s", c.keysName(), StartOver(c.app))
	}
	return err
}
