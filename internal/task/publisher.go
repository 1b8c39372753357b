package task

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weirstreams/weir/state"
)

// OwnerHeader names the app on each row that it writes to an output which it shares.
const OwnerHeader = "weir.app"

// A Sweep says which of an output's rows are deleted if the app does not derive them.
type Sweep string

// The sweeps.
const (
	SweepOwned  Sweep = ""       // all but those that another app has put its name on
	SweepAll    Sweep = "all"    // the output is taken over
	SweepSigned Sweep = "signed" // those with this app's name
	SweepNone   Sweep = "none"
)

// A Publisher stands between a table and its output while the table is built anew. The table's
// rows come through a staging topic, which is partitioned as the output is, so each task has all
// that concerns one partition: the rows that should be there, and from a Backfill those that are.
//
// Once both are complete it deletes the rows that only the output has, and in the next stage writes
// those that differ. Changes pass through it from then on, until the next version does without it.
type Publisher struct {
	Output, Staging, Store string
	App                    string
	By                     Partitioner
	Partitions             int32 // that the rows are placed over
	Sweep                  Sweep
	Stage                  int // in which it sweeps; 0 if it publishes nothing in this version
}

// The keys in its store are one of these, and then a key of the output.
const (
	tagWanted    = 'r' // the format, and the row as it was staged
	tagPublished = 'p' // the format, the record's time, whether it is swept, and a hash of its value
)

const publisherFormat = 1

type publisher struct {
	Publisher
	task           *Context
	store          *state.Store
	sink           Sink
	staging        Shuffle
	sweep, publish *Scan // nil if it has no Stage
	key, value     []byte
}

// Wire sets the publisher up as all that a task does.
func (declared Publisher) Wire(t *Context) error {
	p := &publisher{Publisher: declared, task: t, store: t.Stores[declared.Store], staging: t.Outputs.Shuffle(declared.Staging)}
	p.sink = t.Outputs.Sink(p.Output, Partitioner{"staged", func([]byte, int32) int32 { return t.Partition }})
	step := fmt.Sprintf("the staged rows of output %q", p.Output)
	t.Inputs.OnEveryRow(p.Staging, step, "the output would lack the row", p.takeStaged)
	t.Stages.OnBackfill(p.Output, step, p.takePublished)
	if p.Stage > 0 {
		p.sweep = t.Stages.Add(ScanPlan{Name: "sweep", What: fmt.Sprintf("deleting stray rows of output %q", p.Output), Stage: p.Stage}, p.scan(tagPublished, p.sweepRow))
		p.publish = t.Stages.Add(ScanPlan{Name: "publish", What: fmt.Sprintf("writing the rows of output %q that differ", p.Output), Stage: p.Stage + 1}, p.scan(tagWanted, p.publishRow))
	}
	return nil
}

func (p *publisher) keyOf(tag byte, key []byte) []byte {
	p.key = append(append(p.key[:0], tag), key...)
	return p.key
}

func (p *publisher) started(scan *Scan) bool { return scan != nil && scan.Started() }

// takeStaged is also given the notes that sweepRow sends, which have a Member.
func (p *publisher) takeStaged(row *Row) error {
	switch {
	case row.Member != nil:
		p.store.Put(p.keyOf(tagPublished, row.Key), nil)
		p.notePublished(row.Key, 0, true, nil)
	case row.Value == nil:
		p.store.Put(p.keyOf(tagWanted, row.Key), nil)
		if !p.started(p.sweep) {
			return nil
		}
		p.store.Put(p.keyOf(tagPublished, row.Key), nil)
		return p.sink.Write(row.asRecord())
	default:
		staged := Row{Value: row.Value, Headers: row.Headers, Time: row.Time}
		p.value = staged.appendTo(append(p.value[:0], publisherFormat))
		p.store.Put(p.keyOf(tagWanted, row.Key), p.value)
	}
	if !p.started(p.publish) {
		return nil
	}
	return p.publishRow(row.Key)
}

func (p *publisher) takePublished(r *Record) error {
	switch {
	case r.Key == nil:
	case r.Value == nil:
		p.store.Put(p.keyOf(tagPublished, r.Key), nil)
	default:
		p.notePublished(r.Key, r.Time, p.sweeps(r.Headers), r.Value)
	}
	return nil
}

func (p *publisher) sweeps(headers []Header) bool {
	i := slices.IndexFunc(headers, func(h Header) bool { return h.Key == OwnerHeader })
	own := i >= 0 && string(headers[i].Value) == p.App
	return p.Sweep == SweepAll || p.Sweep == SweepSigned && own || p.Sweep == SweepOwned && (own || i < 0)
}

func (p *publisher) notePublished(key []byte, time int64, swept bool, value []byte) {
	p.value = append(binary.BigEndian.AppendUint64(append(p.value[:0], publisherFormat), uint64(time)), 0)
	if swept {
		p.value[len(p.value)-1] = 1
	}
	if value != nil {
		p.value = append(p.value, hashOf(value)...)
	}
	p.store.Put(p.keyOf(tagPublished, key), p.value)
}

func hashOf(value []byte) []byte {
	sum := sha256.Sum256(value)
	return sum[:16]
}

// published returns what the output has for a key. The hash is nil if it has nothing.
func (p *publisher) published(key []byte) (time int64, swept bool, hash []byte, err error) {
	const fixed = 1 + 8 + 1
	stored, err := p.store.Get(p.keyOf(tagPublished, key))
	if stored == nil || err != nil {
		return 0, false, nil, err
	}
	if err := CheckFormat(stored, publisherFormat); err != nil || len(stored) < fixed {
		return 0, false, nil, fmt.Errorf("key %s: %w", Quote(key), ErrMalformed)
	}
	return int64(binary.BigEndian.Uint64(stored[1:])), stored[fixed-1] == 1, bytes.Clone(stored[fixed:]), nil
}

func (p *publisher) sweepRow(key []byte) error {
	time, swept, _, err := p.published(key)
	if !swept || err != nil {
		return err
	}
	if wanted, err := p.store.Get(p.keyOf(tagWanted, key)); wanted != nil || err != nil {
		return err
	}
	p.store.Put(p.keyOf(tagPublished, key), nil)
	home := p.By.Place(key, p.Partitions)
	if home == p.task.Partition {
		return p.sink.Write(Record{Key: key, Time: NoTimestamp})
	}
	// The key may have a row where it belongs. To a consumer that merges the partitions, that must
	// come later than this tombstone, so it is written again; and it must not be dated earlier.
	if p.sink.times.Check(time) != nil {
		time = NoTimestamp
	}
	if err := p.sink.Write(Record{Key: key, Time: time}); err != nil {
		return err
	}
	return p.staging.WriteTo(home, &Row{Key: key, Member: []byte{}})
}

func (p *publisher) publishRow(key []byte) error {
	_, _, hash, err := p.published(key)
	if err != nil {
		return err
	}
	stored, err := p.store.Get(p.keyOf(tagWanted, key))
	if stored == nil || err != nil {
		return err
	}
	var row Row
	if err = CheckFormat(stored, publisherFormat); err == nil && len(stored) > 1 {
		_, err = row.read(bytes.Clone(stored[1:]))
	}
	if err != nil || bytes.Equal(hash, hashOf(row.Value)) {
		return err
	}
	row.Key = key
	p.notePublished(key, row.Time, true, row.Value)
	return p.sink.Write(row.asRecord())
}

func (p *publisher) scan(tag byte, visit func(key []byte) error) ScanStep {
	return ScanStore(p.task, p.store, []byte{tag}, nil, func(key []byte) error { return visit(key[1:]) })
}
