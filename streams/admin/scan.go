package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
)

// An allowance is an amount of reading.
type allowance struct {
	bytes int64
	time  time.Duration
}

func (a allowance) over(n int) allowance {
	return allowance{a.bytes / int64(n), a.time / time.Duration(n)}
}

func (a allowance) less(b allowance) allowance { return allowance{a.bytes - b.bytes, a.time - b.time} }

func (a allowance) spent() bool { return a.bytes <= 0 || a.time <= 0 }

// A scan takes a census of a topic's committed keys. Of a partition that is too large it reads
// both ends, since a key that has moved has its old records at one and its new ones at the other.
type scan struct {
	census
	conn *conn
	used allowance

	read, offsets int64
	wholeFrom     map[int32]int64 // by partition: nothing from there to the end was left out
}

func scanKeys(ctx context.Context, c *conn, topic string, may allowance) (*scan, error) {
	s := &scan{census: census{room: censusBytes, keys: map[string][]sighting{}}, conn: c, wholeFrom: map[int32]int64{}}
	starts, err := c.list(ctx, kafka.LogStart, topic)
	if err != nil {
		return s, err
	}
	ends, err := c.list(ctx, kafka.LastStable, topic)
	if err != nil {
		return s, err
	}
	for i, partition := range sortedKeys(ends) {
		s.offsets += max(0, ends[partition]-starts[partition])
		s.wholeFrom[partition] = ends[partition]
		if left := may.less(s.used); !left.spent() {
			if err := s.readPartition(ctx, topic, partition, starts[partition], ends[partition], left.over(len(ends)-i)); err != nil {
				return s, err
			}
		}
	}
	return s, nil
}

// readPartition may exceed its allowance by a fetch at each end.
func (s *scan) readPartition(ctx context.Context, topic string, partition int32, start, end int64, may allowance) error {
	next, err := s.readRange(ctx, topic, partition, start, end, may.over(2))
	if err != nil {
		return err
	}
	// The other half of the allowance is good for about as many offsets again.
	from := max(next, end-(next-start))
	last, err := s.readRange(ctx, topic, partition, from, end, may)
	switch {
	case last < end:
	case from == next:
		s.wholeFrom[partition] = start
	default:
		s.wholeFrom[partition] = from
	}
	return err
}

func (s *scan) readRange(ctx context.Context, topic string, partition int32, from, end int64, may allowance) (next int64, err error) {
	before := s.used
	for next = from; next < end && (next == from || !may.less(s.used.less(before)).spent()); {
		began := time.Now()
		fetched, err := s.conn.fetchCommitted(ctx, topic, partition, next)
		if err != nil {
			return next, err
		}
		for _, r := range fetched.Records {
			if r.Key != nil && !r.Attrs.IsControl() && r.Offset < end {
				s.add(r)
			}
		}
		s.used.bytes, s.used.time = s.used.bytes+int64(fetched.Bytes), s.used.time+time.Since(began)
		if fetched.Next <= next {
			break
		}
		s.read, next = s.read+min(fetched.Next, end)-next, min(fetched.Next, end)
	}
	return next, nil
}

// isLatest reports whether no later record of a key can have been left out.
func (s *scan) isLatest(seen sighting) bool { return seen.offset >= s.wholeFrom[seen.partition] }

// part says what was looked at, or is "" if that was everything.
func (s *scan) part() (text string) {
	if s.read < s.offsets {
		text = fmt.Sprintf("only %d of its %d offsets were read, for which the sample's limits can be raised", s.read, s.offsets)
	}
	if s.halvings > 0 && text != "" {
		text += ", and "
	}
	if s.halvings > 0 {
		text += fmt.Sprintf("only one key in %d was compared", uint64(1)<<min(s.halvings, 63))
	}
	return text
}
