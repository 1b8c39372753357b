package engine

import (
	"encoding/binary"
	"slices"
)

// A marker tells the readers of a repartition topic how far one task's event time has come.
type marker struct {
	timelines []int // that feed the topic
	sent      announcement
	begun     bool

	mayBeRedated bool
}

type announcement struct {
	promise Instant
	behind  bool
}

// SendWatermarks has a repartition topic's rows carry their instants, and each commit a watermark.
func (t *Task) SendWatermarks(topic string, timelines []int, mayBeRedated bool) {
	t.writerFor(topic).marker = &marker{timelines: timelines, mayBeRedated: mayBeRedated}
}

func (m *marker) current(t *Task) announcement {
	behind := slices.ContainsFunc(m.timelines, func(i int) bool { return t.timelines[i].behind() })
	return announcement{t.slowest(m.timelines).now, behind}
}

func (w *writer) watermarkDue() bool {
	return w.marker != nil && (!w.marker.begun || w.marker.current(w.task) != w.marker.sent)
}

// writeWatermark ends what each partition gets in this commit, if there is news.
func (w *writer) writeWatermark() {
	if !w.watermarkDue() {
		return
	}
	m := w.marker
	m.sent, m.begun = m.current(w.task), true
	heldBy := w.task.slowest(m.timelines).heldBy()
	row := Row{isWatermark: true, Time: int64(m.sent.promise), Key: []byte(heldBy.Topic), Member: binary.AppendUvarint(nil, uint64(heldBy.Partition))}
	if m.sent.behind {
		row.Value = []byte{}
	}
	for partition := range w.partitions {
		w.appendRow(partition, &row, row.size())
	}
}

func (r *Row) asWatermark() (promise Instant, behind bool, heldBy TopicPartition) {
	partition, _ := binary.Uvarint(r.Member)
	return Instant(r.Time), r.Value != nil, TopicPartition{string(r.Key), int32(partition)}
}
