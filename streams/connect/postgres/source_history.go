package postgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/streams/connect/internal/link"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/pgavro"
)

// A history finds the last record of a key in a table's topic. A table gets one with its first
// incomplete update, and the topic is read for the index only once an update needs that.
//
// A key's last record is in recent if it is there at all, and otherwise in the index if it is large.
type history struct {
	link    *link.Link
	schemas *schemas
	topic   string

	recent  map[string]recentRecord // by key
	index   *recordIndex
	fetched []*kgo.Record // what came with the last one that was fetched

	// wanted is the least size for the index that the table waits for, and that its next job makes; or 0.
	wanted int
}

type recentRecord struct {
	record  *kgo.Record // which has its offset once it is committed
	encoder *encoder
}

// A recordIndex says where the keys' last records are, for those of some size or more.
type recordIndex struct {
	least   int
	entries map[uint64]indexEntry // by the key's hash
}

type indexEntry struct {
	offset    int64
	digest    uint64
	partition int32
}

const (
	// recentLimit is how many bytes of records all the tables keep past a commit.
	recentLimit = 32 << 20

	// largeRecord is half of the size at which the server starts to TOAST a row. A row that has
	// shrunk may keep a value out of line, and then the topic is indexed again with a lower bound.
	largeRecord = 1024

	// largeField is the least size of the fields that a digest covers.
	largeField = 256
)

var errUnindexed = errors.New("the table waits for its topic to be indexed")

var hashSeed = maphash.MakeSeed()

// remember keeps the records of a change, before they are sent, and returns the memory that they take.
func (h *history) remember(b batch, e *encoder) (size int) {
	const overhead = 256
	for i := range b.records {
		if r := &b.records[i]; r.Topic == h.topic {
			h.recent[string(r.Key)] = recentRecord{r, e}
			size += 2*len(r.Key) + len(r.Value) + overhead
		}
	}
	return size
}

// forgetRecent moves the recent records to the index. They must be committed.
func (h *history) forgetRecent() {
	if h.index != nil {
		for _, r := range h.recent {
			h.index.put(r.record, r.encoder.layout)
		}
	}
	h.recent, h.fetched = map[string]recentRecord{}, nil
}

func (x *recordIndex) put(r *kgo.Record, l *pgavro.Layout) {
	hash := maphash.Bytes(hashSeed, r.Key)
	if len(r.Value) < x.least {
		delete(x.entries, hash)
		return
	}
	x.entries[hash] = indexEntry{r.Offset, digest(l, split(l, r.Value)), r.Partition}
}

// frameSize is that of the magic byte and the schema id.
const frameSize = 5

// split returns the fields of a record's value, or nil if it has none.
func split(l *pgavro.Layout, value []byte) [][]byte {
	if l == nil || len(value) < frameSize {
		return nil
	}
	fields, _ := l.Split(value[frameSize:]) // one that does not fit is not this source's
	return fields
}

func digest(l *pgavro.Layout, fields [][]byte) uint64 {
	var h maphash.Hash
	h.SetSeed(hashSeed)
	for i, field := range fields {
		if len(field) >= largeField {
			_, _ = h.WriteString(l.Fields[i].Name) // a Hash never fails
			_, _ = h.Write(field)
		}
	}
	return h.Sum64()
}

// confirms reports whether the values that were filled into an update's row are those of its indexed record.
func (h *history) confirms(u incomplete, filled [][]byte) bool {
	if h.index == nil || filled == nil || u.previous == nil {
		return false
	}
	entry, indexed := h.index.entries[maphash.Bytes(hashSeed, u.previous)]
	value, err := u.encoder.value.Append(make([]byte, frameSize), filled)
	fields := split(u.encoder.layout, value)
	return indexed && err == nil && digest(u.encoder.layout, fields) == entry.digest &&
		!slices.ContainsFunc(u.missing, func(i int) bool { return len(fields[i]) < largeField })
}

// keptFromTopic is keptFrom for the key's last record, wherever that is.
func (h *history) keptFromTopic(ctx context.Context, t *table, u incomplete) ([][]byte, error) {
	if recent, ok := h.recent[string(u.previous)]; ok {
		return u.keptFrom(recent.encoder.layout, recent.record.Value), nil
	}
	if u.previous == nil {
		return nil, nil
	}
	if h.index == nil {
		return nil, h.want(largeRecord)
	}
	entry, indexed := h.index.entries[maphash.Bytes(hashSeed, u.previous)]
	if !indexed && h.index.least > frameSize && !t.DeadLettered {
		return nil, h.want(h.index.least / 8)
	} else if !indexed {
		return nil, nil
	}
	r, err := h.fetch(ctx, entry)
	if err != nil || r == nil || !bytes.Equal(r.Key, u.previous) {
		return nil, err
	}
	l, err := h.schemas.layoutOf(r)
	return u.keptFrom(l, r.Value), err
}

func (h *history) want(least int) error {
	h.wanted = least
	return errUnindexed
}

// fetch returns nil for a record that retention has deleted.
func (h *history) fetch(ctx context.Context, entry indexEntry) (*kgo.Record, error) {
	find := func() *kgo.Record {
		i, found := slices.BinarySearchFunc(h.fetched, entry.offset, func(r *kgo.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
		if !found || h.fetched[i].Partition != entry.partition {
			return nil
		}
		return h.fetched[i]
	}
	if r := find(); r != nil {
		return r, nil
	}
	one := kafka.PartitionRange(h.topic, entry.partition, entry.offset, entry.offset+1)
	err := kafka.ReadRange(ctx, h.link.Options(), one, func(records []*kgo.Record) error {
		h.fetched = records
		return nil
	})
	if errors.Is(err, kafka.ErrDataLoss) {
		return nil, nil
	}
	return find(), err
}

// indexTopic is part of a job. The table writes nothing meanwhile, and all that it wrote is committed.
func indexTopic(ctx context.Context, l *link.Link, admin *kgo.Client, known *schemas, topic string, least int) (*recordIndex, error) {
	start, end, err := kafka.ListExtent(ctx, admin, topic, kafka.HighWatermark)
	if err != nil {
		return nil, err
	}
	index := &recordIndex{least: least, entries: map[uint64]indexEntry{}}
	err = kafka.ReadRange(ctx, l.Options(), kafka.Range{Topic: topic, From: start, End: end}, func(records []*kgo.Record) error {
		for _, r := range records {
			layout, err := known.layoutOf(r)
			if err != nil {
				return err
			}
			index.put(r, layout)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read its topic for the large values that updates leave out: %w", err)
	}
	return index, nil
}
