package verify

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
	"github.com/weirstreams/weir/streams"
)

// A table is the latest row for each key of a topic.
type table struct {
	*record.Topic
	extent record.Extent

	// The values are packed rows. In the output, one that cannot be read is empty.
	rows run

	names   nameSet // of the fields of all an input's rows, superseded ones included
	named   *record.Schema
	schemas []*record.Schema // of those rows
	needed  []spec.Path      // the fields that the join names
	report  TopicReport
}

// A version is one record of a key.
type version struct {
	partition, offset, timestamp int64
	rawKey, value                []byte // value is nil for a tombstone
}

func appendVersion(dst []byte, r *kgo.Record, withKey bool) []byte {
	dst = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(dst, int64(r.Partition)), r.Offset), streams.Timestamp(r).UnixMilli())
	if withKey {
		dst = appendChunk(dst, r.Key)
	} else {
		dst = appendChunk(dst, "")
	}
	if r.Value != nil {
		dst = appendChunk(dst, r.Value)
	}
	return dst
}

func readVersion(src []byte) (v version) {
	for _, number := range []*int64{&v.partition, &v.offset, &v.timestamp} {
		var n int
		*number, n = binary.Varint(src)
		src = src[n:]
	}
	v.rawKey, src = cutChunk(src)
	if len(src) > 0 {
		v.value, _ = cutChunk(src)
	}
	return v
}

// A slot is where Kafka orders the records of a key: a partition. In the output it is also
// one spelling of the key, since compaction and consumers take another for another key.
type slot struct {
	version            // the last
	row     record.Row // the last that could be read; no Body if it is deleted
	err     error      // about the last
	holes   bool       // the row has a placeholder that nothing could fill
}

// A loader reads a topic into its table.
type loader struct {
	*check
	table        *table
	placeholders record.Placeholders // nil unless the topic is Debezium's
}

func (l *loader) load(ctx context.Context) (err error) {
	t := l.table
	log := l.disk.sort(func(add adder) { err = l.scan(ctx, add) })
	defer l.disk.remove(log)
	if err != nil {
		return err
	}
	step, finish := l.stage("sorting "+t.Name, log.entries)
	defer finish()
	if t.Debezium {
		l.placeholders = t.Placeholders()
	}
	t.rows = l.disk.write(func(add adder) {
		versions := l.disk.open(log)
		defer versions.close()
		var slots []slot
		for versions.ok {
			key := versions.key
			for slots = slots[:0]; versions.at(key); versions.next() {
				step()
				if slots, err = t.apply(slots, readVersion(versions.value), l.placeholders); err != nil {
					return
				}
			}
			if row, present := l.resolve(key, slots); present {
				t.report.Rows++
				add(key, l.schemas.pack(row))
			}
		}
	})
	return err
}

// checkNeeded fails if the topic has lost a field that the join names. It would count as null here
// as it does in the program, and emptied families would be found right.
func (t *table) checkNeeded(ctx context.Context) error {
	for _, path := range t.needed {
		f, err := t.Field(path)
		for i := 0; i < len(t.schemas) && err == nil; i++ {
			if f.LackedBy(t.schemas[i]) {
				_, err = t.CheckLack(ctx, f, t.schemas[i])
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) scan(ctx context.Context, add adder) error {
	t := l.table
	step, finish := l.stage("reading "+t.Name, t.extent.Offsets())
	defer finish()
	var entry []byte
	var fatal error
	err := l.cluster.Scan(ctx, t.extent, func(r *kgo.Record) bool {
		step()
		t.report.Records++
		if r.Key == nil {
			t.report.Keyless++
			return true
		}
		switch key, err := t.Key(r.Key); {
		case record.IsRegistryError(err):
			fatal = fmt.Errorf("topic %q: %w", t.Name, err)
		case err != nil:
			l.unreadable(t, "", fmt.Errorf("the key at partition %d offset %d: %w", r.Partition, r.Offset, err))
		default:
			entry = appendVersion(entry[:0], r, t.report.Output)
			add(key, entry)
		}
		return fatal == nil && l.disk.err() == nil
	})
	return cmp.Or(fatal, err)
}

// apply fails only if the registry does.
func (t *table) apply(slots []slot, v version, placeholders record.Placeholders) ([]slot, error) {
	i := slices.IndexFunc(slots, func(s slot) bool { return s.partition == v.partition && string(s.rawKey) == string(v.rawKey) })
	if i < 0 {
		i, slots = len(slots), append(slots, slot{})
	}
	s := &slots[i]
	if s.err != nil {
		t.report.Superseded++
	}
	var row record.Row
	s.version, s.err = v, nil
	if v.value != nil {
		row, s.err = t.Row(v.value)
	}
	if record.IsRegistryError(s.err) {
		return nil, fmt.Errorf("topic %q: %w", t.Name, s.err)
	}
	if s.err == nil {
		s.err = s.set(row, s.row, placeholders)
		t.learnNames(row)
	}
	return slots, nil
}

func (s *slot) set(row, earlier record.Row, placeholders record.Placeholders) (err error) {
	var unknown []string
	if placeholders != nil && row.Body != nil {
		if row, unknown, err = placeholders.Fill(row, func() record.Row { return earlier }); err != nil {
			return err
		}
	}
	s.row, s.holes = row, len(unknown) > 0
	return nil
}

// resolve chooses among a key's slots.
func (l *loader) resolve(key scalar.Key, slots []slot) (row record.Row, present bool) {
	t := l.table
	if t.report.Output {
		slots = slices.DeleteFunc(slots, func(s slot) bool { return s.err == nil && s.row.Body == nil })
	}
	if len(slots) == 0 {
		return row, false
	}
	slices.SortFunc(slots, func(a, b slot) int {
		return cmp.Or(cmp.Compare(a.timestamp, b.timestamp), cmp.Compare(a.partition, b.partition), cmp.Compare(a.offset, b.offset))
	})
	for i := range slots {
		s := &slots[i]
		if s.holes && s.err == nil && i > 0 {
			s.err = s.set(s.row, slots[i-1].row, l.placeholders)
		}
		if s.err != nil {
			l.unreadable(t, key, fmt.Errorf("partition %d offset %d: %w", s.partition, s.offset, s.err))
		}
	}
	last, others := slots[len(slots)-1], slots[:len(slots)-1]
	if t.report.Output {
		for _, s := range others {
			l.note(l.nests[0], Doubled, place{family: key}, key, fmt.Sprintf("it is live at partition %d offset %d with the key %q, and at partition %d offset %d with %q",
				s.partition, s.offset, s.rawKey, last.partition, last.offset, last.rawKey))
		}
		if last.err != nil {
			return record.Row{}, true
		}
	} else if len(others) > 0 {
		l.found(&t.report.SplitKeys, &t.report.Examples, Finding{
			Kind: Split, Topic: t.Name, Key: Key(key),
			Detail: fmt.Sprintf("partition %d wins over partition %d", last.partition, others[len(others)-1].partition),
		})
	}
	if last.holes {
		t.report.Placeholders++
	}
	return last.row, last.row.Body != nil
}
