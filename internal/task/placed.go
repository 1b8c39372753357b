package task

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Placed is what a topic's records have shown of how their keys are placed. While they all
// have one form and fit one partitioner, no key lies in two partitions.
type Placed struct {
	By []string `json:"by"` // the partitioners that fit every record; with none, a key may be split
	// Form is the header before each key's canonical bytes, such as a schema id. If the keys
	// are Opaque they are written in some other way, and it is what that shows beside their values.
	Form   []byte `json:"form,omitempty"`
	Opaque bool   `json:"opaque,omitempty"`
}

// And returns what two sets of records show together.
func (p Placed) And(other Placed) Placed {
	p.By = slices.DeleteFunc(slices.Clone(p.By), func(name string) bool { return !p.sameForm(other) || !slices.Contains(other.By, name) })
	return p
}

// OfKeys corrects the form if the keys are plain: they can be written in only one way, so what
// looks like a schema id or like JSON is a part of their value.
func (p Placed) OfKeys(plain bool) Placed {
	if plain && p.Opaque {
		p.Form = nil
	}
	return p
}

func (p Placed) sameForm(other Placed) bool {
	return p.Opaque == other.Opaque && bytes.Equal(p.Form, other.Form)
}

func (p Placed) form() string {
	switch {
	case p.Opaque:
		return "the layout " + Quote(p.Form)
	case len(p.Form) == 0:
		return "no header"
	case len(p.Form) == frameSize && p.Form[0] == 0:
		return fmt.Sprint("schema id ", binary.BigEndian.Uint32(p.Form[1:]))
	}
	return "the header " + Quote(p.Form)
}

// frameSize is that of a Schema Registry's magic byte and schema id.
const frameSize = 5

// Candidates returns the partitioners that a topic's producer may have, the declared one first.
func Candidates(declared Partitioner) []Partitioner {
	others := slices.DeleteFunc([]Partitioner{Murmur2, CRC32, FNV1a}, func(p Partitioner) bool { return p.Name == declared.Name })
	return append([]Partitioner{declared}, others...)
}

// PlacedAt returns what one record shows, which lies in one of n partitions.
func PlacedAt(written, canonical []byte, partition, n int32, candidates []Partitioner) Placed {
	p := formOf(nil, written, canonical)
	p.Form = bytes.Clone(p.Form)
	for _, c := range candidates {
		if c.Place(written, n) == partition {
			p.By = append(p.By, c.Name)
		}
	}
	return p
}

// formOf may reuse scratch. The form of a JSON object is its names, punctuation and spaces.
func formOf(scratch, written, canonical []byte) Placed {
	header, ok := bytes.CutSuffix(written, canonical)
	if ok {
		return Placed{Form: header}
	}
	form := scratch[:0]
	if len(written) > frameSize && written[0] == 0 {
		form, written = append(form, written[:frameSize]...), written[frameSize:]
	}
	for isObject := looksLikeObject(written); isObject && len(written) > 0; {
		size := 1
		if written[0] == '"' {
			size = quotedSize(written)
		}
		switch token := written[:size]; {
		case bytes.HasPrefix(bytes.TrimLeft(written[size:], " "), []byte(":")):
			form = append(form, token...)
		case strings.IndexByte("\"{}:, \t\r\n", token[0]) >= 0:
			form = append(form, token[0])
		}
		written = written[size:]
	}
	return Placed{Form: form, Opaque: true}
}

// looksLikeObject needs more than the brace, which is also how Avro writes -62.
func looksLikeObject(key []byte) bool {
	members, opens := bytes.CutPrefix(key, []byte("{"))
	members = bytes.TrimSpace(members)
	return opens && bytes.HasPrefix(members, []byte(`"`)) && bytes.HasSuffix(members, []byte("}"))
}

func quotedSize(text []byte) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}

// A MisplacedError says that a key of a topic may lie in two partitions. It is no fault of the
// record, which has had no effect: the app reroutes the input, and then takes it.
type MisplacedError struct {
	Topic   string
	NewForm bool // a key is written in another form, as well as or instead of being placed otherwise
	Cause   string
}

func (m *MisplacedError) Error() string {
	return fmt.Sprintf("the keys of topic %q have moved: %s", m.Topic, m.Cause)
}

// Placements compares what the tasks of an instance have seen, since keys that are placed
// in two ways may never come to one task. It goes by the names of co-partition groups.
type Placements struct {
	mu       sync.Mutex
	seen     map[string]Placed
	narrowed int64
}

// Agree adds what a topic of a group has shown, unless the group's keys could then be
// split. It returns what the group has shown in all.
func (s *Placements) Agree(group, topic string, shown Placed) (Placed, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, known := s.seen[group]
	if !known {
		before = shown
	}
	both := before.And(shown)
	switch {
	case !before.sameForm(shown):
		return both, newForm(topic, before, shown)
	case len(both.By) == 0:
		return both, &MisplacedError{Topic: topic, Cause: "no one partitioner has placed them all, so partitions were added or a producer has another"}
	case s.seen == nil:
		s.seen = map[string]Placed{}
	}
	if !known || len(both.By) < len(before.By) {
		s.narrowed++
	}
	s.seen[group] = both
	return both, nil
}

func newForm(topic string, before, now Placed) error {
	return &MisplacedError{Topic: topic, NewForm: true, Cause: fmt.Sprintf("a key has %s, and earlier ones or their partners had %s", now.form(), before.form())}
}

// Narrowed returns a number that grows whenever a group shows something new.
func (s *Placements) Narrowed() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.narrowed
}

// Equal reports whether another has seen the same. Only the caller may be using this one.
func (s *Placements) Equal(other *Placements) bool {
	other.mu.Lock()
	defer other.mu.Unlock()
	return maps.EqualFunc(s.seen, other.seen, func(a, b Placed) bool { return a.sameForm(b) && len(a.By) == len(b.By) })
}

// Of returns what a group has shown, if anything.
func (s *Placements) Of(group string) (Placed, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, shown := s.seen[group]
	return p, shown
}

// A PlacementCheck proves of each record of an input that its key's state lies in the task.
type PlacementCheck struct {
	Plain bool // see Placed.OfKeys

	inputs       *Inputs
	topic, group string
	joined       bool          // to another topic, whose keys must be written alike
	fitting      []Partitioner // none, if the input is rerouted by keys as they are written
	partitions   int32
	form         *Placed // nil until the first record
	scratch      []byte
}

// CheckPlacement returns the check of an input in a co-partition group.
func (s *Inputs) CheckPlacement(topic, group string, candidates []Partitioner, joined bool) *PlacementCheck {
	s.of(topic).checked = true
	return &PlacementCheck{inputs: s, topic: topic, group: group, joined: joined, fitting: candidates, partitions: s.counts[topic]}
}

// CheckForm returns the check of an input whose keys must only keep their form.
func (s *Inputs) CheckForm(topic string, form Placed) *PlacementCheck {
	return &PlacementCheck{inputs: s, topic: topic, form: &form}
}

// Check is given a key as it was written, and its canonical bytes.
func (c *PlacementCheck) Check(written, canonical []byte) error {
	form := formOf(c.scratch, written, canonical)
	if form.Opaque {
		c.scratch, form = form.Form, form.OfKeys(c.Plain)
	}
	if c.form != nil && !c.form.sameForm(form) {
		return newForm(c.topic, *c.form, form)
	}
	fits := c.form != nil
	for i := 0; fits && i < len(c.fitting); i++ {
		fits = c.fitting[i].Place(written, c.partitions) == c.inputs.partition
	}
	if fits {
		return nil
	}
	if form.Opaque && c.joined {
		return &MisplacedError{Topic: c.topic, NewForm: true, Cause: "a key is not written as the join's key serde writes it"}
	}
	shown, err := c.inputs.NotePlacement(c.group, c.topic, PlacedAt(written, canonical, c.inputs.partition, c.partitions, c.fitting).OfKeys(c.Plain))
	if err == nil {
		c.form = &shown
		c.fitting = slices.DeleteFunc(slices.Clone(c.fitting), func(p Partitioner) bool { return !slices.Contains(shown.By, p.Name) })
	}
	return err
}

// NotePlacement is Placements.Agree, and keeps the result in the task's checkpoint.
func (s *Inputs) NotePlacement(group, topic string, shown Placed) (Placed, error) {
	all, err := s.placements.Agree(group, topic, shown)
	if err != nil {
		return all, err
	}
	before, known := s.placed[topic]
	if known {
		shown = before.And(shown)
	}
	if s.placed == nil {
		s.placed = map[string]Placed{}
	}
	s.placed[topic] = shown
	return all, nil
}
