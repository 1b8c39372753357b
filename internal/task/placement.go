package task

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"sync"
)

// RepartitionFix is the advice for joined topics that are not co-partitioned.
const RepartitionFix = "wrap either side of the join in ktable.Repartition, or in kstream.Repartition if both are streams, under a new AppID and with new output topics if the app has run; for MergeInPlace, use Merge"

// A misplaced record would meet no partner. It is a fault of the topic, and no
// reason to skip the record.
type misplaced struct{ error }

// Misplaced reports whether err says that joined topics place keys differently.
func Misplaced(err error) bool { return errors.As(err, new(misplaced)) }

// CheckRows subjects the rows of a repartition topic, whose step has been set, to
// CheckPlacement. That shows whether their partners have the header that was assumed.
func (s *Inputs) CheckRows(topic string, p Placement) {
	in := s.of(topic)
	take := in.onRow
	in.onRow = func(row *Row) error {
		key, err := p.key(row.Key)
		if key != nil {
			err = s.CheckPlacement(topic, key, key[p.header:], p.By)
		}
		if err != nil {
			return err
		}
		return take(row)
	}
}

// CheckPlacement proves that a record of a topic that is co-partitioned lies
// where its partners do. They do if every key is written as one header and its
// canonical bytes, and is placed by one partitioner.
func (s *Inputs) CheckPlacement(topic string, key, canonical []byte, by Partitioner) error {
	n := s.counts[topic]
	if n == 1 {
		return nil
	}
	if want := by.Place(key, n); want != s.partition {
		return misplaced{fmt.Errorf("partitioner %s puts its key in partition %d, so the join would miss it; %s; %s",
			by.Name, want, likelyPartitioner(key, n, s.partition), RepartitionFix)}
	}
	header, ok := bytes.CutSuffix(key, canonical)
	if !ok {
		return misplaced{fmt.Errorf("its key is not encoded as the join's key serde encodes it, so its partners may lie in another partition; %s", RepartitionFix)}
	}
	if known, ok := s.keyHeaders[topic]; ok && bytes.Equal(known, header) {
		return nil
	}
	header = append([]byte{}, header...)
	if err := s.sharedHeaders.Agree(s.sub, map[string][]byte{topic: header}); err != nil {
		return err
	}
	if s.keyHeaders == nil {
		s.keyHeaders = map[string][]byte{}
	}
	s.keyHeaders[topic] = header
	return nil
}

func likelyPartitioner(key []byte, n, partition int32) string {
	var fits []string
	for _, p := range []Partitioner{Murmur2, CRC32, FNV1a} {
		if p.Place(key, n) == partition {
			fits = append(fits, p.Name)
		}
	}
	if len(fits) == 0 {
		return "its producer has another partitioner, or partitions were added"
	}
	return "its producer seems to use " + strings.Join(fits, " or ") + ", which topology.PartitionedBy can declare"
}

// KeyHeaders compares key headers across tasks. Keys with different headers land
// in different partitions, so one task alone may never see both.
type KeyHeaders struct {
	// Mixed, if set, is told once of each topic that is not co-partitioned and
	// has keys with two headers, which it gets in words.
	Mixed func(topic, first, second string)

	mu    sync.Mutex
	seen  map[string][]byte // by topic
	first sync.Map          // by topic, the header of a watched one; nil once it is mixed
}

// Watcher returns the function through which one task shows a topic's keys, as
// written and canonical. A key written under two headers lies in two partitions,
// where nothing says which of its records is the later. Only the user knows
// whether any key was, so this is cause for a warning and not for a stop.
func (k *KeyHeaders) Watcher(topic string) func(key, canonical []byte) {
	var last []byte
	return func(key, canonical []byte) {
		header, ok := bytes.CutSuffix(key, canonical)
		if !ok || last != nil && bytes.Equal(header, last) || k.Mixed == nil {
			return
		}
		last = append([]byte{}, header...)
		now := describeHeader(header)
		first, _ := k.first.LoadOrStore(topic, now)
		if before, ok := first.(string); ok && before != now && k.first.CompareAndSwap(topic, before, nil) {
			k.Mixed(topic, before, now)
		}
	}
}

// Agree adds the headers seen on a sub-topology's inputs, by topic, unless one
// differs from those seen before.
func (k *KeyHeaders) Agree(sub *Sub, headers map[string][]byte) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.seen == nil {
		k.seen = map[string][]byte{}
	}
	for topic, header := range headers {
		for _, in := range sub.Inputs {
			if other, ok := k.seen[in.Topic]; ok && in.CopartitionGroup == sub.groupOf(topic) && !bytes.Equal(other, header) {
				return misplaced{fmt.Errorf("topic %q has keys with %s and topic %q has keys with %s, so equal keys lie in different partitions and the join would miss them; %s",
					topic, describeHeader(header), in.Topic, describeHeader(other), RepartitionFix)}
			}
		}
		k.seen[topic] = header
	}
	return nil
}

// Partial reports whether some of a sub-topology's inputs have shown their
// header and others have not.
func (k *KeyHeaders) Partial(sub *Sub) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	seen := 0
	for _, in := range sub.Inputs {
		if _, ok := k.seen[in.Topic]; ok {
			seen++
		}
	}
	return seen > 0 && seen < len(sub.Inputs)
}

// Of returns the header that any of some joined topics has shown.
func (k *KeyHeaders) Of(topics []string) (header []byte, shown bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, topic := range topics {
		header, shown = k.seen[topic]
		if shown {
			break
		}
	}
	return header, shown
}

func describeHeader(header []byte) string {
	switch {
	case len(header) == 0:
		return "no header"
	case len(header) == 5 && header[0] == 0:
		return fmt.Sprint("schema id ", binary.BigEndian.Uint32(header[1:]))
	}
	return "the header " + Quote(header)
}

// A Placement says where the rows of a repartition topic go.
type Placement struct {
	By Partitioner

	// Part, if set, picks the part of a canonical key that decides its place.
	Part func(canonical []byte) []byte

	// Header, if set, returns what a partner's topic has before a canonical key.
	// That is the same for all keys, so it is asked once.
	Header func(canonical []byte) ([]byte, error)

	framed []byte // the header and the last key
	header int    // its length
}

// key returns the bytes that the partitioner is given, until the next call.
func (p *Placement) key(canonical []byte) ([]byte, error) {
	if canonical == nil {
		return nil, nil
	}
	if p.Part != nil {
		canonical = p.Part(canonical)
	}
	if p.framed == nil {
		var header []byte
		if p.Header != nil {
			var err error
			if header, err = p.Header(canonical); err != nil {
				return nil, Blame(Blameless, err)
			}
		}
		p.framed, p.header = append([]byte{}, header...), len(header)
	}
	if p.header == 0 && canonical != nil {
		return canonical, nil
	}
	p.framed = append(p.framed[:p.header], canonical...)
	return p.framed, nil
}
