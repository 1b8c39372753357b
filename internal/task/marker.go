package task

import (
	"encoding/binary"
	"slices"
)

// A marker tells the readers of a repartition topic how far one task's event time has come.
// Each of the task's timelines that feeds the topic is a channel of its own, so that the
// readers can put in order what the task could not.
type marker struct {
	timelines []*timeline
	sent      []announcement // nil until the first commit
	redated   redatedMark
}

type announcement struct {
	promise Instant
	behind  bool
}

// stamp gives a row its instant, and returns the head of the envelope that it belongs in.
func (w *writer) stamp(row *Row) envelopeHead {
	row.delay = 0
	m := w.marker
	if m == nil {
		return envelopeHead{channel: noChannel}
	}
	i := slices.Index(m.timelines, w.outputs.time.active)
	if i < 0 {
		i = slices.Index(m.timelines, slices.MinFunc(m.timelines, compareTimelines))
	}
	row.delay = m.timelines[i].now - recordInstant(row.Time)
	return w.headOf(i)
}

func (w *writer) headOf(timeline int) envelopeHead {
	m := w.marker
	return envelopeHead{int(w.outputs.partition)*len(m.timelines) + timeline, m.redated.set()}
}

func (w *writer) watermarkDue() bool {
	if w.marker == nil {
		return false
	}
	return !slices.EqualFunc(w.marker.timelines, w.marker.sent, func(l *timeline, sent announcement) bool { return l.announcement() == sent })
}

// writeWatermarks ends what each partition gets in this commit, if there is news.
func (w *writer) writeWatermarks() {
	if !w.watermarkDue() {
		return
	}
	m := w.marker
	m.sent = m.sent[:0]
	for i, l := range m.timelines {
		news, heldBy := l.announcement(), l.heldBy()
		m.sent = append(m.sent, news)
		row := Row{isWatermark: true, Time: int64(news.promise), Key: []byte(heldBy.Topic), Member: binary.AppendUvarint(nil, uint64(heldBy.Partition))}
		if news.behind {
			row.Value = []byte{}
		}
		for partition := range w.partitions {
			w.appendRow(partition, w.headOf(i), &row, row.size())
		}
	}
}
