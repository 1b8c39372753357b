package clickhouse

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// A comparer makes one pass. It shares nothing that changes with the writer.
type comparer struct {
	link      *link.Link
	admin     *kgo.Client
	table     *table
	partition *partition
	witnessed bool
	highest   int32 // of the partitions that the table's rows name

	oldest, from, next int64
	records            []*kgo.Record // of the chunk

	guessed     bool              // a record with no row has been taken for a dead letter of a joined gap
	deadLetters map[int64]bool    // the offsets in the dead-letter topic, once that has been read
	listed      [len(gaps{})]bool // the gaps of which it has all
}

// A chunk ends at the first of these.
const (
	chunkRecords = 100_000
	chunkBytes   = 8 << 20
)

var (
	errAltering             = errors.New("the table's definition is being changed")
	errDiffersWhileAltering = errors.New("it differs, but the server has yet to finish a change of its definition")
)

// compare returns where the next chunk begins, and the first difference in this one.
func (c *comparer) compare(ctx context.Context) (next int64, d *difference, err error) {
	t := c.table
	if err := t.refresh(ctx); err != nil {
		return 0, nil, err
	}
	before := t.description
	if _, rewriting := t.rewriteUnderWay(); rewriting || t.ID != c.partition.metadata.Table {
		return 0, nil, errAltering
	}
	if err := c.read(ctx); err != nil || c.from >= c.next {
		return c.next, nil, err
	}
	unused := c.partition.metadata.Gaps
	d, err = c.compareChunk(ctx)
	if err == nil && c.guessed && c.link.DeadLetterTopic != "" {
		c.partition.metadata.Gaps = unused
		if err := c.readDeadLetters(ctx); err != nil {
			return 0, nil, err
		}
		d, err = c.compareChunk(ctx)
	}
	if d == nil {
		return c.next, nil, err
	}
	after, _, err := t.activity(ctx)
	if err == nil && (after.Statement != before.Statement || after.Retypes+after.Renames > 0) {
		err = errDiffersWhileAltering
	}
	return c.next, d, err
}

func (c *comparer) read(ctx context.Context) error {
	f, m := c.partition.fence, c.partition.metadata
	starts, err := kafka.ListPartitionOffsets(ctx, c.admin, kafka.LogStart, map[string][]int32{f.Topic: {f.Partition}})
	if err != nil {
		return err
	}
	c.oldest = starts[f.Topic][f.Partition]
	c.from, c.next = max(m.Round.Next, m.Accepted, c.oldest), m.Round.End
	size := 0
	return kafka.ReadRange(ctx, c.link.Options(), kafka.PartitionRange(f.Topic, f.Partition, c.from, c.next), func(records []*kgo.Record) error {
		for _, r := range records {
			if r.Offset >= c.next || len(c.records) == chunkRecords || size >= chunkBytes {
				c.next = min(c.next, r.Offset)
				return kafka.ErrStop
			}
			c.records, size = append(c.records, r), size+len(r.Key)+len(r.Value)
		}
		return nil
	})
}

// encode makes a block for the table as it is. It returns the records that are in it, and why the others are not.
func (c *comparer) encode(records []*kgo.Record) (b *block, kept []*kgo.Record, letters []feed.DeadLetter, err error) {
	for {
		d := (&span{partition: c.partition, records: records, asItIs: true}).fill(c.table)
		if d.failure != nil || len(d.letters) == 0 {
			return d.block, d.kept, letters, d.failure
		}
		records, letters = d.kept, append(letters, d.letters...)
	}
}

// A fingerprint is what the server makes of a row of the table's, or of a record's.
type fingerprint struct {
	Key, Hash       uint64
	Partition       int32
	Offset, Version int64
	Count           int64
	Deleted         bool
	Expired         bool
	Compared        bool // the hash is that of the record's shape, and its row is to be checked
	Cleared         string

	Forms  []uint64   // of the columns that are hashed one by one
	former [][]uint64 // for each of those, what else a record's row may have
}

// matches reports whether a row is that of a record.
func (record fingerprint) matches(row fingerprint) bool {
	for i, form := range row.Forms {
		if form != record.Forms[i] && !slices.Contains(record.former[i], form) {
			return false
		}
	}
	return row.Hash == record.Hash
}

// sent is a subquery with the rows that the table would make of the block's records, and each one's offset and time.
// They are in its text: the server can crash if a request with external data is cancelled.
func (b *block) sent(records []*kgo.Record) string {
	var structure, columns []string
	heading := func(name, dataType string) []byte {
		structure = append(structure, name+" "+dataType)
		return columnHeader(name, dataType)
	}
	pieces := [][]byte{blockHeader(len(b.columns)+2, len(records))}
	for i, c := range b.columns {
		name := "_weir_" + inputName(i)
		pieces = b.vectors[i].appendTo(append(pieces, heading(name, c.sent().String())))
		columns = append(columns, fmt.Sprintf("CAST(%s, %s) AS %s", name, literal(c.String()), quote(c.name)))
	}
	offsets, times := heading("_weir_row", "Int64"), heading("_weir_time", "Int64")
	for _, r := range records {
		offsets, times = binary.LittleEndian.AppendUint64(offsets, uint64(r.Offset)), binary.LittleEndian.AppendUint64(times, uint64(r.Timestamp.Unix()))
	}
	return fmt.Sprintf("(SELECT %s, _weir_row, _weir_time FROM format(Native, %s, base64Decode('%s')))",
		strings.Join(columns, ", "), literal(strings.Join(structure, ", ")), base64.StdEncoding.EncodeToString(bytes.Join(append(pieces, offsets, times), nil)))
}

// among is the condition that a hash is one of those of some records.
func among(hash string, records []fingerprint, of func(fingerprint) uint64) string {
	var hashes []byte
	for _, r := range records {
		hashes = binary.LittleEndian.AppendUint64(hashes, of(r))
	}
	if len(hashes) == 0 {
		return "0"
	}
	return fmt.Sprintf("%s IN (SELECT * FROM format(RowBinary, '_weir_h UInt64', base64Decode('%s')))", hash, base64.StdEncoding.EncodeToString(hashes))
}

// fingerprints runs a query. The fields of a fingerprint and their expressions come in turn.
func (c *comparer) fingerprints(ctx context.Context, with, from string, fields ...string) ([]fingerprint, error) {
	var inner, outer []string
	for field := range slices.Chunk(fields, 2) { // the inner names are no column's
		inner, outer = append(inner, field[1]+" AS _weir_"+field[0]), append(outer, fmt.Sprintf("_weir_%s AS `%[1]s`", field[0]))
	}
	sql := fmt.Sprintf("SELECT %s FROM (%s SELECT %s FROM %s) FORMAT JSONEachRow", strings.Join(outer, ", "), with, strings.Join(inner, ", "), from)
	return rowsOf[fingerprint](c.table.server.do(ctx, request{sql: sql, settings: url.Values{
		"max_query_size": {fmt.Sprint(len(sql) + 1)}, "log_queries_cut_to_length": {"200"},
		"output_format_json_quote_64bit_integers": {"0"}, "max_threads": {"1"},
		// Either would show rows that later ones have replaced.
		"use_skip_indexes": {"0"}, "optimize_move_to_prewhere_if_final": {"0"},
	}}))
}

// fingerprintRecords returns those of the records in a block, in their order.
func (c *comparer) fingerprintRecords(ctx context.Context, b *block, records []*kgo.Record, h rowHash) ([]fingerprint, error) {
	if len(records) == 0 {
		return nil, nil
	}
	with, expired := "", "0"
	if c.table.shedsRows() && h.hash != noHash.hash {
		with, expired = c.table.defaultsBeside(b, c.table.expiries()), c.table.expiredBy(c.deadline())
	}
	prints, err := c.fingerprints(ctx, with, b.sent(records), "offset", "_weir_row", "key", c.table.keyHash(), "hash", h.hash, "forms", h.forms, "expired", "toBool("+expired+")")
	if err == nil && len(prints) != len(records) {
		err = fmt.Errorf("the server has made %d rows of %d records", len(prints), len(records))
	}
	slices.SortFunc(prints, func(a, b fingerprint) int { return int(a.Offset - b.Offset) })
	return prints, err
}

// deadline is a time by which the pass will have read the table, in seconds since 1970.
func (c *comparer) deadline() int64 {
	const margin = 60
	return max(time.Now().Unix(), c.table.now) + margin
}

// findKeys reads the whole topic, or until see returns false, and gives it each record with the hash of its key.
func (c *comparer) findKeys(ctx context.Context, see func(r *kgo.Record, key uint64, deleted bool) bool) error {
	topic := c.partition.fence.Topic
	starts, ends, err := kafka.ListExtent(ctx, c.admin, topic, kafka.LastStable)
	if err != nil {
		return err
	}
	return kafka.ReadRange(ctx, c.link.Options(), kafka.Range{Topic: topic, From: starts, End: ends}, func(records []*kgo.Record) error {
		deleted := map[int64]bool{}
		for _, r := range records {
			deleted[r.Offset], r.Value = r.Value == nil, nil // a dead letter has its key too
		}
		b, records, _, err := c.encode(records)
		if err != nil {
			return err
		}
		prints, err := c.fingerprintRecords(ctx, b, records, noHash)
		if err != nil {
			return err
		}
		for i, r := range records {
			if !see(r, prints[i].Key, deleted[r.Offset]) {
				return kafka.ErrStop
			}
		}
		return nil
	})
}
