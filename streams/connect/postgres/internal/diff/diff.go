package diff

import (
	"context"
	"encoding/binary"
	"hash/maphash"
)

// A Digest stands for a value. Those that [Sum] gives are all above the named ones.
type Digest uint64

// The digests that stand for no value.
const (
	Tombstone   Digest = iota // a record that deletes its key
	Unknown                   // a value that equals no other
	Disregarded               // a row that needs no record, and keeps any that it has
)

var seed = maphash.MakeSeed()

// Sum returns the digest of a value, which holds within this process.
func Sum(value []byte) Digest { return max(Digest(maphash.Bytes(seed, value)), Disregarded+1) }

const (
	recordsPerBucket = 1 << 15
	mostBuckets      = 1 << 12 // past which they grow instead, by a key for each 4,096 records
	bufferBytes      = 4 << 20 // of one side, unless its blocks would be too small
	leastBlock       = 4 << 10
	rowsPerBitmap    = 1 << 24
)

// A Diff takes a topic's records and a table's rows, each on a goroutine of its own if need be.
// Then [Diff.Compare] is called once, and then [Diff.Changed] for each row in turn.
type Diff struct {
	buckets      int
	topic, table side
	changed      spill // the numbers of rows, by their bitmap
	changes      int64

	bitmap      []uint64
	bitmapIndex int
}

type side struct {
	spill
	count   int64
	scratch []byte
	_       [64]byte // the two sides are written by different cores
}

// New returns a Diff for a topic of about so many records.
func New(records int64) *Diff {
	d := &Diff{buckets: int(min(1+records/recordsPerBucket, mostBuckets)), bitmapIndex: -1}
	size := max(bufferBytes/d.buckets, leastBlock)
	d.topic.blockSize, d.table.blockSize, d.changed.blockSize = size, size, leastBlock
	return d
}

// Close frees the disk.
func (d *Diff) Close() {
	d.topic.close()
	d.table.close()
	d.changed.close()
}

// AddRecord takes a record, after those that come before it in its partition.
func (d *Diff) AddRecord(partition int32, key []byte, value Digest) error {
	return d.topic.put(d.buckets, partition, key, value)
}

// AddRow takes a row as the record that it would be. Rows are numbered from 0 as they come.
func (d *Diff) AddRow(partition int32, key []byte, value Digest) error {
	return d.table.put(d.buckets, partition, key, value)
}

// An entry is a record or a row. Its place is its partition, in four bytes, and then its key.
type entry struct {
	number int64
	value  Digest
	place  []byte
}

func (s *side) put(buckets int, partition int32, key []byte, value Digest) error {
	e := binary.LittleEndian.AppendUint64(s.scratch[:0], uint64(value))
	e = binary.AppendUvarint(e, uint64(s.count))
	e = binary.AppendUvarint(e, uint64(4+len(key)))
	s.scratch = append(binary.LittleEndian.AppendUint32(e, uint32(partition)), key...)
	s.count++
	return s.add(int(maphash.Bytes(seed, key)%uint64(buckets)), s.scratch)
}

func (s *side) each(bucket int, visit func(entry) error) error {
	return s.read(bucket, func(data []byte) error {
		for len(data) > 0 {
			number, n := binary.Uvarint(data[8:])
			size, m := binary.Uvarint(data[8+n:])
			rest := data[8+n+m:]
			err := visit(entry{int64(number), Digest(binary.LittleEndian.Uint64(data)), rest[:size]})
			if err != nil {
				return err
			}
			data = rest[size:]
		}
		return nil
	})
}

// Compare calls gone for each key that the topic has and the table lacks. It returns
// how many rows the topic lacks, or has with another value.
func (d *Diff) Compare(ctx context.Context, gone func(partition int32, key []byte) error) (changed int64, err error) {
	latest := map[string]entry{}
	for bucket := 0; bucket < d.buckets && err == nil; bucket++ {
		clear(latest)
		err = d.compareBucket(bucket, latest, gone)
		if err == nil {
			err = ctx.Err()
		}
	}
	return d.changes, err
}

func (d *Diff) compareBucket(bucket int, latest map[string]entry, gone func(int32, []byte) error) error {
	err := d.topic.each(bucket, func(record entry) error {
		if record.number >= latest[string(record.place)].number {
			latest[string(record.place)] = entry{number: record.number, value: record.value}
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = d.table.each(bucket, func(row entry) error {
		record := latest[string(row.place)]
		delete(latest, string(row.place))
		if row.value == Disregarded || row.value == record.value && row.value != Unknown {
			return nil
		}
		d.changes++
		d.table.scratch = binary.LittleEndian.AppendUint32(d.table.scratch[:0], uint32(row.number%rowsPerBitmap))
		return d.changed.add(int(row.number/rowsPerBitmap), d.table.scratch)
	})
	for place, record := range latest {
		if err == nil && record.value != Tombstone {
			bytes := []byte(place)
			err = gone(int32(binary.LittleEndian.Uint32(bytes)), bytes[4:])
		}
	}
	return err
}

// Changed reports whether a row needs a record. The numbers must rise from call to call.
func (d *Diff) Changed(row int64) (bool, error) {
	if index := int(row / rowsPerBitmap); index != d.bitmapIndex {
		d.bitmap, d.bitmapIndex = make([]uint64, rowsPerBitmap/64), index
		err := d.changed.read(index, func(data []byte) error {
			for ; len(data) > 0; data = data[4:] {
				bit := binary.LittleEndian.Uint32(data)
				d.bitmap[bit/64] |= 1 << (bit % 64)
			}
			return nil
		})
		if err != nil {
			return false, err
		}
	}
	bit := row % rowsPerBitmap
	return d.bitmap[bit/64]&(1<<(bit%64)) != 0, nil
}
