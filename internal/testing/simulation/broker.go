package simulation

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/task"
)

var errFenced = errors.New("the producer is fenced")

// A broker holds the topics, and coordinates transactions.
type broker struct {
	topics   map[string][]*partition
	epochs   map[string]int // by transactional id
	running  map[string]*transaction
	offsets  map[task.TopicPartition]protocol.GroupOffset
	unmarked []*span // of transactions that have ended
}

// A producer is a transactional id at one of its epochs.
type producer struct {
	id    string
	epoch int
}

type transaction struct {
	id        string
	spans     []*span
	offsets   map[task.TopicPartition]protocol.GroupOffset
	committed bool
}

func (b *broker) create(topic string, partitions int32) {
	for i := range partitions {
		b.topics[topic] = append(b.topics[topic], &partition{name: fmt.Sprint(topic, "/", i)})
	}
}

func (b *broker) log(at task.TopicPartition) *partition { return b.topics[at.Topic][at.Partition] }

// SafeOffset and Tombstones implement protocol.Retention. Only the first ever limits a replay here.
func (b *broker) SafeOffset(changelog string, i int32) int64 {
	return b.topics[changelog][i].safeOffset
}

func (*broker) Tombstones(string) time.Duration { return math.MaxInt64 }

// fence aborts what is open under an id, and shuts out its producers so far. A
// new producer does this, and so does a timeout.
func (b *broker) fence(id string) producer {
	b.end(id, false)
	b.epochs[id]++
	return producer{id, b.epochs[id]}
}

func (b *broker) admit(p producer) error {
	if p.epoch != b.epochs[p.id] {
		return errFenced
	}
	return nil
}

// produce returns the offset of the first entry.
func (b *broker) produce(p producer, to *partition, entries []entry) (int64, error) {
	if err := b.admit(p); err != nil {
		return 0, err
	}
	t := b.running[p.id]
	if t == nil {
		b.finish(p.id)
		t = &transaction{id: p.id}
		b.running[p.id] = t
	}
	base := to.end
	if !slices.ContainsFunc(t.spans, func(s *span) bool { return s.in == to }) {
		s := &span{t, to, base}
		t.spans, to.open = append(t.spans, s), append(to.open, s)
	}
	for _, e := range entries {
		e.by = t
		to.append(e)
	}
	return base, nil
}

func (b *broker) sendOffsets(p producer, offsets map[task.TopicPartition]protocol.GroupOffset) error {
	err := b.admit(p)
	if err == nil {
		b.running[p.id].offsets = offsets
	}
	return err
}

// commit asks nothing about the group's offsets, just as Kafka does not.
func (b *broker) commit(p producer) error {
	err := b.admit(p)
	if err == nil {
		b.end(p.id, true)
	}
	return err
}

// end decides a transaction. Its partitions learn of that later, one by one.
func (b *broker) end(id string, commit bool) {
	if t := b.running[id]; t != nil {
		t.committed, b.unmarked = commit, append(b.unmarked, t.spans...)
		delete(b.running, id)
		if commit {
			maps.Copy(b.offsets, t.offsets)
		}
	}
}

func (b *broker) mark(i int) {
	s := b.unmarked[i]
	b.unmarked = slices.Delete(b.unmarked, i, i+1)
	s.in.open = slices.DeleteFunc(s.in.open, func(other *span) bool { return other == s })
	s.in.append(entry{Record: task.Record{Control: true}, by: s.transaction})
}

// finish writes the markers that an id's last transaction lacks, as Kafka does
// before it lets the next begin.
func (b *broker) finish(id string) {
	for i, s := range slices.Backward(b.unmarked) {
		if s.id == id {
			b.mark(i)
		}
	}
}
