package simulation

import (
	"cmp"
	"slices"

	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/task"
)

// A partition is one of Kafka's logs.
type partition struct {
	name       string
	entries    []entry
	start, end int64
	open       []*span // oldest first

	// safeOffset is where a replay must start for it to meet every deletion.
	safeOffset int64
}

// An entry is a record, or a transaction's marker.
type entry struct {
	task.Record
	checkpoint *protocol.Sealed // in place of a value, in the meta topic
	by         *transaction     // nil for plain input
}

// A span is the part of a transaction in one partition, until its marker is there.
type span struct {
	*transaction
	in    *partition
	first int64
}

func (e *entry) aborted() bool { return e.by != nil && !e.by.committed && !e.Control }

func (p *partition) append(e entry) {
	e.Offset = p.end
	p.entries, p.end = append(p.entries, e), p.end+1
}

// stable returns the offset at which readers of committed records must stop.
func (p *partition) stable() int64 {
	if len(p.open) > 0 {
		return p.open[0].first
	}
	return p.end
}

func (p *partition) index(offset int64) int {
	i, _ := slices.BinarySearchFunc(p.entries, offset, func(e entry, offset int64) int { return cmp.Compare(e.Offset, offset) })
	return i
}

// decided returns the entries from an offset up to the first open transaction.
func (p *partition) decided(from int64) []entry {
	if from >= p.stable() {
		return nil
	}
	return p.entries[p.index(from):p.index(p.stable())]
}

func (p *partition) readable(from int64) bool {
	return slices.ContainsFunc(p.decided(from), func(e entry) bool { return !e.aborted() })
}

// fetch returns up to some committed records and markers.
func (p *partition) fetch(from int64, most int) (records []task.Record) {
	for _, e := range p.decided(from) {
		if !e.aborted() && len(records) < most {
			records = append(records, e.Record)
		}
	}
	return records
}

func (p *partition) purge(below int64) {
	p.entries, p.start = p.entries[p.index(below):], max(p.start, below)
}

// compact keeps the last committed record of each key and the last marker. Of the
// tombstones, it keeps those from an offset on.
func (p *partition) compact(tombstonesFrom int64) {
	stable, last := p.stable(), map[string]int64{}
	for _, e := range p.decided(0) {
		if !e.aborted() && !e.Control {
			last[string(e.Key)] = e.Offset
		}
	}
	p.entries = slices.DeleteFunc(p.entries, func(e entry) bool {
		switch {
		case e.Offset >= stable-1:
			return false
		case e.aborted() || e.Control || last[string(e.Key)] != e.Offset:
			return true
		case e.Value == nil && e.checkpoint == nil && e.Offset < tombstonesFrom:
			p.safeOffset = max(p.safeOffset, e.Offset+1)
			return true
		}
		return false
	})
}
