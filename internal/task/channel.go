package task

// A channel is what one upstream task has written to a partition of a repartition topic,
// as far as that has been read and not yet merged.
type channel struct {
	waiting []bufferedEnvelope
	untimed bool  // its rows go at once
	skip    place // the rows before it were taken before the task started

	opened bool // it has a row
	row    Row
	place  place
	rest   []byte // the rows after it
	index  int    // of the first of those in their envelope

	promise Instant // that of the row, or else the least that is to come
	behind  bool    // the upstream task has more input
	heldBy  TopicPartition
}

// positionAt is for a row that will be read again, and then tells its own instant.
func positionAt(p place) ChannelPosition {
	return ChannelPosition{Offset: p.offset, Rows: p.row, Promise: NoInstant}
}

func (c *channel) position(read int64) ChannelPosition {
	if c.opened {
		return positionAt(c.place)
	}
	p := positionAt(place{offset: read})
	if read <= c.skip.offset {
		p = positionAt(c.skip)
	}
	if !c.untimed { // a later release may go by its time, and must learn that afresh
		p.Promise, p.CaughtUp = c.promise, !c.behind
	}
	return p
}

func (c *channel) restore(p ChannelPosition) {
	c.skip = place{p.Offset, p.Rows}
	if !c.untimed {
		c.promise, c.behind = p.Promise, !p.CaughtUp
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
			c.promise, c.behind, c.heldBy = c.row.asWatermark()
		default:
			c.opened, c.promise = true, c.row.instant()
		}
	}
	if c.untimed {
		c.promise, c.behind = lastInstant, false
		if c.opened {
			c.promise = NoInstant
		}
	}
	return nil
}
