package task

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

const (
	// batchOverhead is the most that Kafka adds to a lone record.
	batchOverhead = 128

	envelopeSize   = 64 << 10
	envelopeHeader = 1 + binary.MaxVarintLen32
	largestArena   = 1 << 20
)

// A writer gathers what a task writes to one topic.
type writer struct {
	task       *Task
	topic      string
	partitions int32
	limit      int
	compacted  bool
	times      TimeCheck

	records   []Record
	drained   int       // how many there were at the last seal
	arena     []byte    // holds the keys and values of the newest records
	envelopes [][]byte  // of a repartition topic, the open one for each partition
	placement Placement // of a repartition topic's rows
	rows      int64     // how many of those there are since the last seal
	marker    *marker   // if its readers go by time
}

func (t *Task) writerFor(topic string) *writer {
	for _, w := range t.writers {
		if w.topic == topic {
			return w // shared, so that a key's records stay in order
		}
	}
	w := &writer{task: t, topic: topic, partitions: t.Partitions[topic], limit: t.limit(topic), placement: Placement{By: Murmur2}}
	w.compacted, w.times = t.Rules[topic].Compacted, t.timeCheckOf(topic)
	t.writers = append(t.writers, w)
	return w
}

// limit returns the most that a record's key, value and headers may take.
func (t *Task) limit(topic string) int {
	if limit, ok := t.Limits[topic]; ok {
		return limit - batchOverhead
	}
	return math.MaxInt
}

func (t *Task) tooLarge(topic string, size int) error {
	return fmt.Errorf("a record of %d bytes is too large for topic %q, whose max.message.bytes is %d; raise that to %d or more and start again",
		size, topic, t.Limits[topic], size+batchOverhead)
}

// partition places a key. Records without one stay together, and in order.
func (w *writer) partition(key []byte, by Partitioner) int32 {
	if key == nil {
		return w.task.Partition % w.partitions
	}
	return by.Place(key, w.partitions)
}

func (w *writer) checkPartition(partition int32, by Partitioner) error {
	if partition < 0 || partition >= w.partitions {
		return fmt.Errorf("partitioner %s chose partition %d of topic %q, which has %d", by.Name, partition, w.topic, w.partitions)
	}
	return nil
}

// protect lets what is about to be written to a partition be undone.
func (w *writer) protect(partition int32) {
	records, rows := len(w.records), w.rows
	var envelope []byte
	if w.envelopes != nil {
		envelope = w.envelopes[partition]
	}
	w.task.OnUndo(func() error {
		w.records = slices.Delete(w.records, records, len(w.records))
		if w.envelopes != nil {
			w.envelopes[partition], w.rows = envelope, rows
		}
		return nil
	})
}

func (w *writer) drain() Write {
	w.writeWatermarks()
	for partition := range w.envelopes {
		w.closeEnvelope(int32(partition))
	}
	records := slices.DeleteFunc(w.records, func(r Record) bool { return r.Partition < 0 })
	write := Write{Topic: w.topic, Repartition: w.envelopes != nil, Records: records, Rows: w.rows}
	w.records, w.arena, w.drained, w.rows = nil, nil, len(records), 0
	return write
}

// A Sink writes to one of the user's topics.
type Sink struct {
	*writer
	by Partitioner
}

// Sink returns the way to an output topic.
func (t *Task) Sink(topic string, by Partitioner) Sink { return Sink{t.writerFor(topic), by} }

// Write adds a record, with copies of its key and value.
func (s Sink) Write(r Record) error {
	if size := r.payload(); size > s.limit {
		s.task.written += size // it took as long to make as one that fits
		return Blame(Oversized, s.task.tooLarge(s.topic, size))
	}
	if err := s.times.Check(r.Time); err != nil {
		return err
	}
	if r.Key == nil && s.compacted {
		return needsKey(s.topic)
	}
	r.Partition = s.partition(r.Key, s.by)
	if err := s.checkPartition(r.Partition, s.by); err != nil {
		return err
	}
	r.Key, r.Value, r.Headers = s.keep(r.Key), s.keep(r.Value), slices.Clone(r.Headers)
	if s.task.undoable {
		s.protect(r.Partition)
	}
	if s.task.revising {
		s.task.revised = append(s.task.revised, output{s.writer, len(s.records)})
	}
	if len(s.records) == cap(s.records) {
		s.records = slices.Grow(s.records, max(len(s.records), s.drained+s.drained/8)) // append would copy them five times over
	}
	s.records = append(s.records, r)
	s.task.written += r.Size()
	return nil
}

func (w *writer) keep(b []byte) []byte {
	if b == nil {
		return nil
	}
	if len(b) >= cap(w.arena)-len(w.arena) {
		w.arena = make([]byte, 0, max(len(b), min(2*cap(w.arena)+1024, largestArena)))
	}
	start := len(w.arena)
	w.arena = append(w.arena, b...)
	return slices.Clip(w.arena[start:])
}

// A Shuffle writes to a repartition topic.
type Shuffle struct{ *writer }

// Shuffle returns the way to a repartition topic.
func (t *Task) Shuffle(topic string) Shuffle {
	w := t.writerFor(topic)
	w.envelopes = make([][]byte, w.partitions)
	return Shuffle{w}
}

// Write adds a row to the envelope for its key's partition.
func (s Shuffle) Write(row *Row) error {
	size := row.size()
	key, err := s.placement.key(row.Key)
	if err != nil {
		return err
	}
	partition := s.partition(key, s.placement.By)
	if err := s.checkPartition(partition, s.placement.By); err != nil {
		return err
	}
	if s.task.undoable {
		s.protect(partition)
	}
	head := s.stamp(row)
	s.task.written += size
	s.rows++
	if size > s.envelopeRoom() {
		s.writePieces(partition, head, row, s.envelopeRoom())
	} else {
		s.appendRow(partition, head, row, size)
	}
	return nil
}

// envelopeRoom returns how many bytes of rows fit in one record.
func (w *writer) envelopeRoom() int {
	return w.limit - envelopeHeader - len(w.task.WriterID) - binary.MaxVarintLen64
}

func (w *writer) appendRow(partition int32, head envelopeHead, row *Row, size int) {
	envelope := &w.envelopes[partition]
	if !head.begins(*envelope) {
		w.closeEnvelope(partition)
	}
	if grown := len(*envelope) + size; len(*envelope) > 0 && grown > min(envelopeSize, w.envelopeRoom()) {
		w.closeEnvelope(partition)
		*envelope = make([]byte, 0, envelopeSize)
	}
	if need := envelopeHeader + size; cap(*envelope)-len(*envelope) < need {
		*envelope = slices.Grow(*envelope, max(need, len(*envelope))) // append would grow by only a quarter
	}
	if len(*envelope) == 0 {
		*envelope = head.appendTo(*envelope)
	}
	*envelope = row.appendTo(*envelope)
}

// closeEnvelope makes a record whose key no other has and whose value is not
// null, so that compaction, should someone turn it on, finds nothing to remove.
func (w *writer) closeEnvelope(partition int32) {
	if len(w.envelopes[partition]) == 0 {
		return
	}
	w.task.envelopes++
	key := binary.AppendUvarint(slices.Clip(w.task.WriterID), w.task.envelopes)
	w.records = append(w.records, Record{Key: key, Value: w.envelopes[partition], Partition: partition})
	w.envelopes[partition] = nil
}
