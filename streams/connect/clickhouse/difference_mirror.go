package clickhouse

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/task"
)

// sharesRows reports whether a mirror that does not show its offsets must have a record of each of the partition's
// rows. The rows are then shared among the chunks by their keys.
func (c *comparer) sharesRows() bool {
	return !c.witnessed && c.table.has(partitionColumn) && c.oldest == 0 && c.partition.metadata.Accepted == 0
}

// shown returns a mirror's last row of each key that is in the chunk, by the records or by the table.
func (c *comparer) shown(ctx context.Context, records []fingerprint, h rowHash) (map[uint64]fingerprint, error) {
	t, partition := c.table, c.partition.fence.Partition
	wanted := among(t.keyHash(), records, func(r fingerprint) uint64 { return r.Key })
	if c.witnessed {
		wanted += " OR " + c.inChunk()
	} else if c.sharesRows() {
		wanted += fmt.Sprintf(" OR %s = %d AND %s %% %d BETWEEN %d AND %d", partitionColumn, partition, t.keyHash(), c.partition.metadata.Round.End, c.from, c.next-1)
	}
	rows := map[uint64]fingerprint{}
	for _, from := range []string{
		" FINAL WHERE " + wanted,
		" WHERE " + deletedColumn + " = 1 AND (" + wanted + ") ORDER BY _weir_version DESC LIMIT 1 BY _weir_key", // FINAL hides these
	} {
		stored, err := c.fingerprints(ctx, "", quote(t.name)+from, "key", t.keyHash(), "hash", h.hash, "forms", h.forms, "partition", t.partitionOr(partition),
			"offset", "toInt64("+offsetColumn+")", "version", "toInt64("+t.versionedBy()+")", "deleted", "toBool("+deletedColumn+")")
		if err != nil {
			return nil, err
		}
		for _, row := range stored {
			if _, live := rows[row.Key]; !live {
				rows[row.Key] = row
			}
		}
	}
	return rows, nil
}

// outranks reports whether a mirror's row may be that of a later record of the key.
func (c *comparer) outranks(row fingerprint, r *kgo.Record) bool {
	switch {
	case row.Partition == unwritten:
		return false
	case row.Offset < leastVersion && row.Partition == r.Partition:
		return row.Offset > r.Offset
	case row.Version < leastVersion:
		return true
	case row.Partition == r.Partition && (row.Version-r.Offset)%(1<<clockShift) == 0: // the version may be this record's
		return false
	}
	return row.Version>>clockShift >= min(task.Timestamp(r.Timestamp), c.partition.metadata.Time)
}

// topicHas reports whether the partition has a committed record at an offset.
func (c *comparer) topicHas(ctx context.Context, offset int64) (has bool, err error) {
	f := c.partition.fence
	err = kafka.ReadRange(ctx, c.link.Options(), kafka.PartitionRange(f.Topic, f.Partition, offset, offset+1), func(records []*kgo.Record) error {
		has = has || slices.ContainsFunc(records, func(r *kgo.Record) bool { return r.Offset == offset })
		return nil
	})
	return has, err
}

// compareMirror suspects keys by what the chunk shows, and then clears those that the rest of the topic explains.
func (c *comparer) compareMirror(ctx context.Context, kept []*kgo.Record, records []fingerprint, h rowHash) (*difference, error) {
	rows, err := c.shown(ctx, records, h)
	if err != nil {
		return nil, err
	}
	type suspect struct {
		offset  int64
		moved   bool // a record of the key in any other partition clears it, and not only a tombstone
		certain bool // none does
	}
	own, last, keys, suspects := c.partition.fence.Partition, map[uint64]int{}, map[int64]uint64{}, map[uint64]suspect{}
	for i, record := range records {
		last[record.Key], keys[record.Offset] = i, record.Key
	}
	var hiding *fingerprint // the first tombstone after the chunk that hides one of its records
	for key, i := range last {
		record := records[i]
		row, found := rows[key]
		outranked := found && c.outranks(row, kept[i])
		switch deleted := kept[i].Value == nil; {
		case !record.Compared, deleted && (!found || row.Deleted), found && record.matches(row):
		case outranked && c.witnessed && row.Partition < c.partition.metadata.Partitions: // it is compared in its own chunk
			if row.Deleted && row.Partition == own && row.Offset >= c.next && row.Offset < c.partition.offset && (hiding == nil || row.Offset < hiding.Offset) {
				hiding = &row
			}
		case c.needsRow(record):
			suspects[key] = suspect{offset: record.Offset, moved: outranked || c.table.shedsRows()}
		}
	}
	// Compaction removes a record before its tombstone. If the topic has both, compaction has not come
	// that far, and a later tombstone's own chunk tells whether it is the topic's.
	if hiding != nil {
		has, err := c.topicHas(ctx, hiding.Offset)
		if err != nil {
			return nil, err
		} else if !has {
			suspects[hiding.Key] = suspect{offset: records[last[hiding.Key]].Offset}
		}
	}
	tombstones := map[int64]bool{} // with no record
	for key, row := range rows {
		i, inChunk := last[key]
		other, taken := keys[row.Offset]
		switch {
		case c.sharesRows() && row.Partition == own && !inChunk && !row.Deleted:
			suspects[key] = suspect{offset: -1, moved: true}
		case !c.witnessed || row.Partition != own || row.Offset < c.from || row.Offset >= c.next:
		case taken && other != key:
			suspects[key] = suspect{offset: row.Offset, certain: true}
		case c.hasRecord(row.Offset):
		case !inChunk && !row.Deleted, inChunk && records[i].Offset < row.Offset: // only a later record can have compacted its own
			suspects[key] = suspect{offset: row.Offset}
		case !inChunk:
			tombstones[row.Offset], keys[row.Offset] = true, key
		}
	}
	uncommitted, err := c.firstUncommitted(ctx, tombstones)
	if err != nil {
		return nil, err
	} else if uncommitted >= 0 {
		suspects[keys[uncommitted]] = suspect{offset: uncommitted, certain: true}
	}
	if len(suspects) == 0 {
		return nil, nil
	}
	err = c.findKeys(ctx, func(r *kgo.Record, key uint64, deleted bool) bool {
		s, suspected := suspects[key]
		later := r.Partition == own && r.Offset > s.offset
		moved := r.Partition != own && (deleted || s.moved)
		if suspected && !s.certain && (later || moved) {
			delete(suspects, key)
		}
		return len(suspects) > 0
	})
	if err != nil || len(suspects) == 0 {
		return nil, err
	}
	const mostNamed = 100
	first := slices.SortedFunc(maps.Keys(suspects), func(a, b uint64) int { return cmp.Compare(suspects[a].offset, suspects[b].offset) })
	d := &difference{kind: rowChanged, offset: max(suspects[first[0]].offset, c.from)}
	var named []string
	for _, key := range first {
		if _, found := rows[key]; found && len(named) < mostNamed {
			named = append(named, fmt.Sprint(key))
		}
	}
	if len(named) > 0 {
		d.rows = fmt.Sprintf("%s IN (%s)", c.table.keyHash(), strings.Join(named, ", "))
	}
	return d, nil
}
