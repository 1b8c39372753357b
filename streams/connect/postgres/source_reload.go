package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/connect/internal/link"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/diff"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/pgavro"
)

// A reloader makes a topic equal to its table, whatever either holds. It is safe for concurrent use.
//
//  1. The table stops taking changes from the stream, and what it has sent is committed.
//  2. Its open writers are waited for, so a snapshot sees every change that was delivered or passed over.
//  3. The topic and the snapshot are read side by side, and compared by their keys and digests.
//  4. Each key that only the topic has gets a tombstone.
//  5. The snapshot is read again, and each row that the topic lacks or has otherwise is sent.
//  6. The last chunk stores the snapshot, as a load's first does, and the changes that it did not see follow.
//
// Tombstones come first so that a row whose key has a new form is never deleted after it was written.
// The topic itself is a reload's progress: one that is interrupted compares again, and sends nothing twice.
type reloader struct {
	*scanner
	link    *link.Link
	admin   *kgo.Client
	schemas *schemas
}

// A comparison is one try of a reload.
type comparison struct {
	*diff.Diff
	*tableSnapshot
	ends map[int32]int64 // of the topic
	exemptions
}

// exemptions are the rows of a polled table that a reload leaves alone.
type exemptions struct {
	later   func(row [][]byte) bool // it is for the next poll; nil for a stream
	letters map[diff.Digest]bool    // it has gone to the dead letters as it is
}

// reload does steps 2 to 6, and returns how many rows differed.
func (s *reloader) reload(ctx context.Context, name string, p *setup, spared exemptions, send sender) (written, deleted int64, err error) {
	err = s.db.awaitWriters(ctx, name, "the transactions that are writing to it", slices.Collect(maps.Keys(p.shape.Storage)))
	if err != nil {
		return 0, 0, err
	}
	start, end, err := kafka.ListExtent(ctx, s.admin, p.Topic, kafka.HighWatermark)
	if err != nil {
		return 0, 0, err
	}
	all := kafka.Range{Topic: p.Topic, From: start, End: end}
	d := newDiff(all)
	defer d.Close()

	err = s.withSnapshot(ctx, name, p, func(ctx context.Context, sn *tableSnapshot) error {
		c := &comparison{d, sn, end, spared}
		both, reading := errgroup.WithContext(ctx)
		digests := digester{schemas: s.schemas, encoder: sn.setup.encoder, conversions: map[uint32]*pgavro.Conversion{}}
		both.Go(func() error { return addTopic(reading, d, s.link.Options(), all, digests.of) })
		both.Go(func() error { return c.readTable(reading) })
		if err := both.Wait(); err != nil {
			return err
		}
		written, deleted, err = c.sendDifference(ctx, send)
		return err
	})
	return written, deleted, err
}

// newDiff returns one of the size for a topic.
func newDiff(all kafka.Range) *diff.Diff {
	var records int64
	for partition, end := range all.End {
		records += end - all.From[partition]
	}
	return diff.New(records)
}

// addTopic gives a Diff the records that have a key.
func addTopic(ctx context.Context, d *diff.Diff, options []kgo.Opt, all kafka.Range, digest func(*kgo.Record) (diff.Digest, error)) error {
	err := kafka.ReadRange(ctx, options, all, func(records []*kgo.Record) error {
		for _, r := range records {
			value, err := digest(r)
			if err == nil && r.Key != nil {
				err = d.AddRecord(r.Partition, r.Key, value)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot read its topic to compare it: %w", err)
	}
	return nil
}

// A digester takes a record's digest as if an encoder had written it, so that a
// row is not sent again only because the table has gained or lost a column that is null there.
type digester struct {
	schemas     *schemas
	encoder     *encoder
	conversions map[uint32]*pgavro.Conversion // by schema id; nil for one that cannot be read
	scratch     []byte
}

func (d *digester) of(r *kgo.Record) (diff.Digest, error) {
	if r.Value == nil {
		return diff.Tombstone, nil
	} else if len(r.Value) < frameSize {
		return diff.Unknown, nil
	}
	id := binary.BigEndian.Uint32(r.Value[1:])
	if id == d.encoder.valueID {
		return diff.Sum(r.Value), nil
	}
	conversion, known := d.conversions[id]
	if !known {
		layout, err := d.schemas.layoutOf(r)
		if errors.Is(err, serde.ErrUnavailable) || errors.Is(err, serde.ErrMisconfigured) {
			return 0, err
		} else if err == nil {
			conversion = layout.ConversionTo(d.encoder.layout)
		}
		d.conversions[id] = conversion
	}
	same := false
	if conversion != nil {
		d.scratch, same = conversion.Append(framed(d.scratch[:0], d.encoder.valueID), r.Value[frameSize:])
	}
	if !same {
		return diff.Unknown, nil
	}
	return diff.Sum(d.scratch), nil
}

// whole is in the order of the key, so that a row has the same number each time.
func (c *comparison) whole() scan { return scan{order: c.setup.relation.key} }

func (c *comparison) readTable(ctx context.Context) error {
	e := c.setup.encoder
	var b batch
	return c.each(ctx, c.whole(), func(row [][]byte) error {
		b = batch{records: b.records[:0], bytes: b.bytes[:0]}
		if err := e.add(&b, row, nil, false); err != nil {
			return err
		}
		r, value := &b.records[0], diff.Unknown
		if b.deadLetters > 0 { // the topic keeps the row's earlier version
			if c.letters[letterDigest(r)] {
				value = diff.Disregarded
			}
			r.Key = e.keyOf(row)
			r.Partition = e.partition(r)
		} else {
			value = diff.Sum(r.Value)
		}
		if c.later != nil && c.later(row) {
			value = diff.Disregarded
		}
		return c.AddRow(r.Partition, r.Key, value)
	})
}

// errAllSent ends the second reading of a table after its last row that has changed.
var errAllSent = errors.New("all changed rows were sent")

func (c *comparison) sendDifference(ctx context.Context, send sender) (written, deleted int64, err error) {
	out := chunker{&chunk{part: &c.part, ends: c.ends}, send}
	changed, err := c.Compare(ctx, func(partition int32, key []byte) error {
		deleted++
		out.bytes = append(out.bytes, key...)
		out.records = append(out.records, kgo.Record{Topic: c.setup.Topic, Partition: partition, Key: slices.Clip(out.bytes[len(out.bytes)-len(key):])})
		if out.full() {
			return out.flush(ctx)
		}
		return nil
	})
	if err == nil && deleted > 0 {
		err = out.flush(ctx)
		out.newer = true
	}
	if err == nil && changed > 0 {
		number := int64(-1)
		err = c.each(ctx, c.whole(), func(row [][]byte) error {
			number++
			wanted, err := c.Changed(number)
			if err != nil || !wanted {
				return err
			}
			written++
			err = c.setup.encoder.add(&out.batch, row, nil, false)
			if err == nil && written == changed {
				return errAllSent
			} else if err == nil && out.full() {
				return out.flush(ctx)
			}
			return err
		})
	}
	if err != nil && !errors.Is(err, errAllSent) {
		return 0, 0, err
	}
	out.last = true
	return written, deleted, out.flush(ctx)
}
