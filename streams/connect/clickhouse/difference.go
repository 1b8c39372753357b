package clickhouse

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// A difference is the first place in a chunk where the table does not equal the topic.
type difference struct {
	kind   differenceKind
	offset int64
	rows   string // the condition on those that are in the way, or ""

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

func (c *comparer) compareChunk(ctx context.Context) (*difference, error) {
	if c.witnessed && c.table.created() && c.highest > c.partition.fence.Partition {
		topic, err := kafka.DescribeTopic(ctx, c.admin, c.partition.fence.Topic)
		if err != nil {
			return nil, err
		} else if c.highest >= topic.Partitions {
			return &difference{kind: rowForeign, offset: c.from, rows: fmt.Sprintf("%s >= %d", partitionColumn, topic.Partitions)}, nil
		}
	}
	b, kept, letters, err := c.encode(c.records)
	if err != nil {
		return nil, err
	}
	first, err := c.compareBlock(ctx, b, kept, func(*kgo.Record) bool { return true })
	if err != nil {
		return nil, err
	}
	refused, err := c.compareRefused(ctx, letters)
	return earlier(first, refused), err
}

// earlier takes nil for no difference.
func earlier(a, b *difference) *difference {
	if a == nil || b != nil && b.offset < a.offset {
		return b
	}
	return a
}

// compareBlock compares some of a block's records with their rows.
func (c *comparer) compareBlock(ctx context.Context, b *block, kept []*kgo.Record, wanted func(*kgo.Record) bool) (first *difference, err error) {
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
	shapes, err := c.shapes(ctx, b, kept)
	if err != nil {
		return nil, err
	}
	distinct := []shape{{}}
	if len(shapes) > 0 {
		distinct = slices.SortedFunc(slices.Values(shapes), func(a, b shape) int {
			return cmp.Or(cmp.Compare(a.schema, b.schema), cmp.Compare(a.cleared, b.cleared))
		})
	}
	former := map[string]map[int64][]uint64{} // by column
	for _, each := range slices.Compact(distinct) {
		h := b.rowHash(each)
		records, err := c.fingerprintRecords(ctx, b, kept, h)
		if err != nil {
			return nil, err
		}
		for _, column := range h.columns {
			if former[column.name] != nil {
				continue
			}
			if former[column.name], err = c.formerForms(ctx, kept, column); err != nil {
				return nil, err
			}
		}
		for i, r := range kept {
			records[i].Compared = shapes[i] == each && wanted(r)
			for _, column := range h.columns {
				records[i].former = append(records[i].former, former[column.name][r.Offset])
			}
		}
		d, err := c.compareRows(ctx, kept, records, h)
		if err != nil {
			return nil, err
		}
		first = earlier(first, d)
	}
	return first, nil
}

func (c *comparer) compareRows(ctx context.Context, kept []*kgo.Record, records []fingerprint, h rowHash) (*difference, error) {
	switch {
	case c.table.mode == Mirror:
		return c.compareMirror(ctx, kept, records, h)
	case c.witnessed:
		return c.compareLog(ctx, records, h)
	}
	return c.compareContents(ctx, records, h)
}

// A shape says which columns a record fills, so each has a hash of its own.
type shape struct {
	schema  uint32
	cleared string // has a 1 at the place of each column whose own TTL may have cleared it
}

// shapes returns that of each record. A tombstone goes with the first schema.
func (c *comparer) shapes(ctx context.Context, b *block, kept []*kgo.Record) ([]shape, error) {
	rules, cleared := c.table.columnExpiries(), map[int64]string{}
	if len(rules) > 0 && len(kept) > 0 {
		prints, err := c.fingerprints(ctx, c.table.defaultsBeside(b, slices.Collect(maps.Values(rules))), b.sent(kept),
			"offset", "_weir_row", "cleared", b.clearedBy(rules, c.deadline()))
		if err != nil {
			return nil, err
		}
		for _, record := range prints {
			cleared[record.Offset] = record.Cleared
		}
	}
	shapes, first := make([]shape, len(kept)), b.firstSchema()
	for i, r := range kept {
		shapes[i] = shape{cmp.Or(schemaOf(r, rows.Row{Deleted: r.Value == nil}), first), cleared[r.Offset]}
	}
	return shapes, nil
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
	switch i := gaps.find(record.Offset); {
	case i < 0:
	case c.listed[i]:
		return !c.deadLetters[record.Offset] && !record.Expired
	case gaps[i].Count > 0:
		gaps[i].Count--
		c.guessed = c.guessed || gaps[i].Until-gaps[i].From > 1
		return false
	}
	return !record.Expired
}

// compareLog is for an appended table that shows its offsets.
func (c *comparer) compareLog(ctx context.Context, records []fingerprint, h rowHash) (*difference, error) {
	stored, err := c.fingerprints(ctx, "", quote(c.table.name)+" WHERE "+c.inChunk()+" GROUP BY _weir_offset ORDER BY _weir_offset",
		"offset", "toInt64("+offsetColumn+")", "hash", "any("+h.hash+")", "forms", "any("+h.forms+")", "count", "count()")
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
		if !record.Compared {
			continue
		}
		if found && !record.matches(row) {
			return &difference{kind: rowChanged, offset: record.Offset}, nil
		} else if !found && c.needsRow(record) {
			return &difference{kind: rowMissing, offset: record.Offset}, nil
		}
	}
	offset, err := c.firstUncommitted(ctx, unexplained)
	if err != nil || offset < 0 {
		return nil, err
	}
	return foreign(offset), nil
}

// firstUncommitted takes offsets at which the chunk has no record. It returns the first that is
// a marker's or an aborted record's, or -1 if compaction may have removed the records of all.
func (c *comparer) firstUncommitted(ctx context.Context, offsets map[int64]bool) (first int64, err error) {
	first = -1
	if len(offsets) == 0 {
		return first, nil
	}
	whole := kafka.PartitionRange(c.partition.fence.Topic, c.partition.fence.Partition, c.from, c.next)
	whole.Markers = true
	err = kafka.ReadRange(ctx, c.link.Options(kgo.FetchIsolationLevel(kgo.ReadUncommitted())), whole, func(all []*kgo.Record) error {
		if i := slices.IndexFunc(all, func(r *kgo.Record) bool { return offsets[r.Offset] }); i >= 0 {
			first = all[i].Offset
			return kafka.ErrStop
		}
		return nil
	})
	return first, err
}

// compareContents is for any other appended table, which must have a row like each record's somewhere.
func (c *comparer) compareContents(ctx context.Context, records []fingerprint, h rowHash) (*difference, error) {
	if len(records) == 0 {
		return nil, nil
	}
	wanted := among(h.hash, records, func(r fingerprint) uint64 { return r.Hash })
	if c.table.showsOffsets() && !c.partition.metadata.Blind {
		wanted = c.inChunk() + " AND " + wanted
	}
	stored, err := c.fingerprints(ctx, "", quote(c.table.name)+" WHERE "+wanted+" GROUP BY _weir_hash, _weir_forms", "hash", h.hash, "forms", h.forms, "count", "count()")
	if err != nil {
		return nil, err
	}
	left := map[uint64][]fingerprint{}
	for _, row := range stored {
		left[row.Hash] = append(left[row.Hash], row)
	}
	// A dead letter comes last, or it would take the row of a like record that was written.
	doubt := func(record fingerprint) int {
		if c.deadLetters[record.Offset] {
			return 2
		}
		return min(c.partition.metadata.Gaps.find(record.Offset)+1, 1)
	}
	slices.SortStableFunc(records, func(a, b fingerprint) int { return doubt(a) - doubt(b) })
	for _, record := range records {
		if !record.Compared {
			continue
		}
		like := left[record.Hash]
		if i := slices.IndexFunc(like, func(row fingerprint) bool { return row.Count > 0 && record.matches(row) }); i >= 0 && !record.Expired {
			like[i].Count--
		} else if c.needsRow(record) {
			return &difference{kind: rowMissing, offset: record.Offset}, nil
		}
	}
	return nil, nil
}
