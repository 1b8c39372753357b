package task

import (
	"errors"
	"slices"
)

// mergedAtOnce is how many rows are put in order ahead of their turn.
const mergedAtOnce = 256

// A merger puts the rows of a repartition topic's partition in the order of their instants.
// Each timeline of an upstream task is a channel, whose own rows are in order. To find one channel's next
// row it must read past the others', which wait in memory or in the task's spill.
//
// Kafka has them all, so none is stored. The checkpoint has each channel's position, and
// a task that starts again reads from the earliest.
type merger struct {
	inputs *Inputs
	in     *input

	// The first is for envelopes that name no channel, as in format 1. They go at once.
	channels []*channel
	began    rowPosition // within an envelope, if the last release read without a merger

	merged []mergedRow
	head   int   // in merged
	serial int64 // of the row there
	at     int64 // the offset of the envelope at hand
}

type mergedRow struct {
	Row
	from      *channel
	place     rowPosition
	at, floor Instant
}

func newMerger(inputs *Inputs, in *input, saved []ChannelPosition) *merger {
	m := &merger{inputs: inputs, in: in, began: rowPosition{in.next, in.rowsDone}}
	in.rowsDone = 0
	m.channel(0)
	var tasks int32
	for _, topic := range in.Writers {
		tasks = max(tasks, inputs.counts[topic])
	}
	for i := range int(tasks) * in.Channels {
		m.channels = append(m.channels, &channel{skip: m.began, watermark: NoInstant, behind: true, heldBy: TopicPartition{in.Writers[0], int32(i / in.Channels)}})
	}
	for i, position := range saved {
		m.channel(i).restore(position)
	}
	return m
}

// channel adds those that only another release has written to. Nothing waits for them.
func (m *merger) channel(i int) *channel {
	for len(m.channels) <= i {
		m.channels = append(m.channels, &channel{skip: m.began, watermark: lastInstant, untimed: true})
	}
	return m.channels[i]
}

func (m *merger) ready() []mergedRow { return m.merged[m.head:] }

func (m *merger) peek() (nextRecord, error) {
	if len(m.ready()) == 0 {
		blocked, err := m.merge()
		if err != nil || len(m.merged) == 0 {
			return blocked, err
		}
	}
	next := &m.merged[m.head]
	m.at = next.place.offset
	return nextRecord{ready: true, at: next.at, floor: next.floor}, nil
}

// merge puts more rows in order. Should it find none, it returns what it waits for.
func (m *merger) merge() (nextRecord, error) {
	clear(m.merged)
	m.merged, m.head = m.merged[:0], 0
	for len(m.merged) < max(mergedAtOnce, aheadPerSlot*m.inputs.calls.window) {
		first, p := m.earliest()
		if p.ready {
			m.merged = append(m.merged, mergedRow{first.row, first, first.place, p.at, p.floor})
			first.opened = false
		} else {
			var err error
			first, err = m.read()
			if first == nil {
				return p, err
			}
		}
		if err := first.open(&m.inputs.spill); err != nil {
			m.at = first.place.offset
			return p, err
		}
	}
	return nextRecord{}, nil
}

// earliest returns the channel with the earliest row, and whether that can go.
func (m *merger) earliest() (first *channel, p nextRecord) {
	order := m.in.timeline.Order
	awaited, awaitedFirst := lastInstant, false
	p.floor = lastInstant
	for _, c := range m.channels {
		p.floor = min(p.floor, c.watermark)
		switch {
		case c.opened && (first == nil || c.watermark < first.watermark):
			first, awaitedFirst = c, true
		case !c.opened && c.watermark < awaited && (order == Strict || order == Eager && c.behind):
			awaited, awaitedFirst = c.watermark, first == nil
		}
	}
	p.at = awaited
	if first != nil && (awaited == lastInstant || !waitsFor(first.watermark, awaited, awaitedFirst)) {
		p.ready, p.at = true, first.watermark
	}
	return first, p
}

// read hands the partition's next envelope to its channel, which is nil if none has been fed.
func (m *merger) read() (*channel, error) {
	in := m.in
	for ; len(in.queue) > 0; in.pop() {
		m.inputs.moved, m.at = true, in.head().Offset
		if in.head().Control {
			continue
		}
		value, err := in.wholeEnvelope()
		if errors.Is(err, errPiecesToCome) {
			break
		} else if err != nil {
			return nil, err
		}
		head, rows, err := openEnvelope(value)
		if err != nil {
			return nil, err
		}
		if head.redated {
			in.redating.Occur()
		}
		c := m.channel(head.channel + 1)
		if m.at >= c.skip.offset {
			err = c.add(&m.inputs.spill, m.at, rows)
		}
		in.pop()
		return c, err
	}
	return nil, nil
}

func (m *merger) pop() { m.head, m.serial = m.head+1, m.serial+1 }

// positions returns each channel's first row that has not been taken.
func (m *merger) positions() []ChannelPosition {
	positions := make([]ChannelPosition, len(m.channels))
	for i, c := range m.channels {
		positions[i] = c.position(m.in.next)
	}
	for _, r := range slices.Backward(m.ready()) {
		positions[slices.Index(m.channels, r.from)] = positionAt(r.place)
	}
	return positions
}

// position returns the offset below which every row has been taken.
func (m *merger) position() int64 {
	least := m.in.next
	for _, c := range m.channels {
		if c.opened {
			least = min(least, c.place.offset)
		}
	}
	for i := m.head; i < len(m.merged); i++ {
		least = min(least, m.merged[i].place.offset)
	}
	return least
}

func (m *merger) behind() bool {
	return slices.ContainsFunc(m.channels, func(c *channel) bool { return c.behind || c.opened })
}

func (m *merger) heldBy() TopicPartition {
	var least *channel
	for _, c := range m.channels {
		if !c.untimed && (least == nil || c.watermark < least.watermark) {
			least = c
		}
	}
	if least == nil {
		return TopicPartition{m.in.Topic, m.inputs.partition}
	}
	return least.heldBy
}

// A channel is what one upstream task has written to a partition of a repartition topic,
// as far as that has been read and not yet merged.
type channel struct {
	waiting []bufferedEnvelope
	untimed bool        // its rows go at once
	skip    rowPosition // the rows before it were taken before the task started

	opened bool // it has a row
	row    Row
	place  rowPosition
	rest   []byte // the rows after it
	index  int    // of the first of those in their envelope

	watermark Instant // that of the row, or else the least that is to come
	behind    bool    // the upstream task has more input
	heldBy    TopicPartition
}

// positionAt is for a row that will be read again, and then tells its own instant.
func positionAt(p rowPosition) ChannelPosition {
	return ChannelPosition{Offset: p.offset, Rows: p.row, Watermark: NoInstant}
}

func (c *channel) position(read int64) ChannelPosition {
	if c.opened {
		return positionAt(c.place)
	}
	p := positionAt(rowPosition{offset: read})
	if read <= c.skip.offset {
		p = positionAt(c.skip)
	}
	if !c.untimed { // a later release may go by its time, and must learn that afresh
		p.Watermark, p.CaughtUp = c.watermark, !c.behind
	}
	return p
}

func (c *channel) restore(p ChannelPosition) {
	c.skip = rowPosition{p.Offset, p.Rows}
	if !c.untimed {
		c.watermark, c.behind = p.Watermark, !p.CaughtUp
	}
}

func (c *channel) add(s *spill, offset int64, rows []byte) error {
	buffered, err := s.put(rows, !c.opened)
	buffered.offset = offset
	c.waiting = append(c.waiting, buffered)
	return err
}

// open finds the next row, unless it has one, and takes in the watermarks before it.
func (c *channel) open(s *spill) (err error) {
	for !c.opened {
		if len(c.rest) == 0 {
			if len(c.waiting) == 0 {
				break
			}
			c.place.offset, c.index = c.waiting[0].offset, 0
			c.rest, err = s.take(c.waiting[0])
			c.waiting[0], c.waiting = bufferedEnvelope{}, c.waiting[1:]
		}
		if err == nil {
			c.rest, err = c.row.read(c.rest)
		}
		if err != nil {
			return err
		}
		c.place.row, c.index = c.index, c.index+1
		switch {
		case c.place.before(c.skip):
		case c.row.isWatermark:
			c.watermark, c.behind, c.heldBy = c.row.asWatermark()
		default:
			c.opened, c.watermark = true, c.row.instant()
		}
	}
	if c.untimed {
		c.watermark, c.behind = lastInstant, false
		if c.opened {
			c.watermark = NoInstant
		}
	}
	return nil
}
