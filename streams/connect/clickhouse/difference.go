package clickhouse

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// A difference is the first place in a chunk where the table does not equal the topic.
type difference struct {
	kind         differenceKind
	offset, next int64
	rows         string // the condition on those that are in the way, or ""

	// These were so when it was confirmed, and it holds only while they are.
	written   int64
	witnessed bool
}

type differenceKind int

const (
	rowMissing differenceKind = iota
	rowChanged
	rowForeign
)

func (c *comparer) judge(ctx context.Context) (first *difference, err error) {
	if c.witnessed && c.table.created() && c.highest > c.partition.fence.Partition {
		topic, err := kafka.DescribeTopic(ctx, c.admin, c.partition.fence.Topic)
		if err != nil {
			return nil, err
		} else if c.highest >= topic.Partitions {
			return &difference{kind: rowForeign, offset: c.from, rows: fmt.Sprintf("%s >= %d", partitionColumn, topic.Partitions)}, nil
		}
	}
	b, kept, err := c.encode(c.records)
	if err != nil {
		return nil, err
	}
	if b.lacksColumn() {
		return &difference{kind: rowMissing, offset: c.from}, nil
	}
	for _, column := range c.table.columns { // those of fields that these records lack are compared too
		if c.table.owns(column.name) || len(column.past) > 0 && c.table.made(column) {
			if _, err := b.include(column); err != nil {
				return nil, err
			}
		}
	}
	c.block = b
	// A schema says which columns its records fill, so each has a hash of its own.
	schemas := b.schemas()
	for _, schema := range schemas {
		d, err := c.judgeSchema(ctx, kept, schema, schema == schemas[0])
		if err != nil {
			return nil, err
		}
		if d != nil && (first == nil || d.offset < first.offset) {
			first = d
		}
	}
	return first, nil
}

func (c *comparer) judgeSchema(ctx context.Context, kept []*kgo.Record, schema uint32, withTombstones bool) (*difference, error) {
	hash := c.block.rowHash(schema)
	records, err := c.printRecords(ctx, c.block, kept, hash)
	if err != nil {
		return nil, err
	}
	for i, r := range kept {
		records[i].Judged = withTombstones
		if r.Value != nil {
			records[i].Judged = schemaOf(r, rows.Row{}) == schema
		}
	}
	switch {
	case c.table.mode == Mirror:
		return c.judgeMirror(ctx, kept, records, hash)
	case c.witnessed:
		return c.judgeLog(ctx, records, hash)
	}
	return c.judgeContents(ctx, records, hash)
}

// inChunk is the condition on the rows that say they are of the chunk.
func (c *comparer) inChunk() string {
	return fmt.Sprintf("%s AND toInt64(%s) < %d", c.partition.rowsFrom(c.from), offsetColumn, c.next)
}

func (c *comparer) hasRecord(offset int64) bool {
	_, found := slices.BinarySearchFunc(c.records, offset, func(r *kgo.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
	return found
}

// needsRow is for a record whose row is not there. It uses up one of the dead letters around it, if there is one.
func (c *comparer) needsRow(record fingerprint) bool {
	gaps := &c.partition.metadata.Gaps
	if i := gaps.find(record.Offset); i >= 0 && gaps[i].Count > 0 {
		gaps[i].Count--
		return false
	}
	return !record.Expired
}

// judgeLog is for an appended table that shows its offsets.
func (c *comparer) judgeLog(ctx context.Context, records []fingerprint, hash string) (*difference, error) {
	stored, err := c.prints(ctx, "", quote(c.table.name)+" WHERE "+c.inChunk()+" GROUP BY _weir_offset ORDER BY _weir_offset",
		"offset", "toInt64("+offsetColumn+")", "hash", "any("+hash+")", "count", "count()")
	if err != nil {
		return nil, err
	}
	foreign := func(offset int64) *difference {
		return &difference{kind: rowForeign, offset: offset, rows: c.partition.rowsFrom(offset)}
	}
	held, unexplained := map[int64]fingerprint{}, map[int64]bool{}
	for _, row := range stored {
		if row.Count > 1 {
			return foreign(row.Offset), nil
		}
		held[row.Offset] = row
		if !c.hasRecord(row.Offset) {
			unexplained[row.Offset] = true
		}
	}
	for _, record := range records {
		row, found := held[record.Offset]
		if !record.Judged {
			continue
		}
		if found && row.Hash != record.Hash {
			return &difference{kind: rowChanged, offset: record.Offset}, nil
		} else if !found && c.needsRow(record) {
			return &difference{kind: rowMissing, offset: record.Offset}, nil
		}
	}
	if len(unexplained) == 0 {
		return nil, nil
	}
	// Compaction has removed their records, unless the offset is that of a marker or of an aborted record.
	var d *difference
	whole := kafka.PartitionRange(c.partition.fence.Topic, c.partition.fence.Partition, c.from, c.next)
	whole.Markers = true
	err = kafka.ReadRange(ctx, c.link.Options(kgo.FetchIsolationLevel(kgo.ReadUncommitted())), whole, func(all []*kgo.Record) error {
		if i := slices.IndexFunc(all, func(r *kgo.Record) bool { return unexplained[r.Offset] }); i >= 0 {
			d = foreign(all[i].Offset)
			return kafka.ErrStop
		}
		return nil
	})
	return d, err
}

// judgeContents is for any other appended table, which must have a row like each record's somewhere.
func (c *comparer) judgeContents(ctx context.Context, records []fingerprint, hash string) (*difference, error) {
	if len(records) == 0 {
		return nil, nil
	}
	wanted := among(hash, records, func(r fingerprint) uint64 { return r.Hash })
	if c.table.showsOffsets() && !c.partition.metadata.Blind {
		wanted = c.inChunk() + " AND " + wanted
	}
	stored, err := c.prints(ctx, "", quote(c.table.name)+" WHERE "+wanted+" GROUP BY _weir_hash", "hash", hash, "count", "count()")
	if err != nil {
		return nil, err
	}
	left := map[uint64]int64{}
	for _, row := range stored {
		left[row.Hash] = row.Count
	}
	for _, record := range records {
		if !record.Judged {
			continue
		}
		if left[record.Hash] > 0 && !record.Expired {
			left[record.Hash]--
		} else if c.needsRow(record) {
			return &difference{kind: rowMissing, offset: record.Offset}, nil
		}
	}
	return nil, nil
}
