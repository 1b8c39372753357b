package task

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
)

// A LetterOwner is whose dead letters are, as several apps may share a topic.
type LetterOwner struct {
	App string

	// Incarnation differs after a reset. The app then reads its inputs again, and so has
	// already had the records of the letters from before. It may be empty.
	Incarnation string

	Inherited InheritedLetters
}

// Headers returns those that mark a letter as the owner's.
func (o LetterOwner) Headers() []Header {
	headers := []Header{{headerApp, []byte(o.App)}}
	if o.Incarnation != "" {
		headers = append(headers, Header{headerIncarnation, []byte(o.Incarnation)})
	}
	return headers
}

// An Origin is what a dead letter, or a part of one, says of its record.
type Origin struct {
	TopicPartition // with no Topic for a held key or a timer, which have no record

	App string // or "" if it names none

	offset, time int64
	part, parts  int // 1 of 1, if it is whole
	added        int // the index of the first header that weir added
	inherited    bool
}

// Offset is that of the record.
func (o Origin) Offset() int64 { return o.offset }

// Last reports whether the letter ends here.
func (o Origin) Last() bool { return o.part == o.parts }

// OriginOf reads the headers of a record of a dead-letter topic, and reports whether it is the
// owner's. A letter that names no app may be any app's.
func (o LetterOwner) OriginOf(headers []Header) (origin Origin, own bool) {
	origin = Origin{part: 1, parts: 1}
	added := map[string]string{}
	for i, h := range slices.Backward(headers) { // a record that has failed before has its own
		added[h.Key], origin.added = string(h.Value), i
		if h.Key == headerException {
			break
		}
	}
	app, named := added[headerApp]
	origin.App = app
	incarnation := added[headerIncarnation]
	earlier := o.Inherited.Incarnations
	origin.inherited = incarnation != o.Incarnation && (slices.Contains(earlier, incarnation) || !named && len(earlier) > 0)
	foreign := named && app != o.App || incarnation != "" && incarnation != o.Incarnation
	if origin.inherited {
		foreign = !slices.Contains(o.Inherited.Inputs, added[headerTopic])
	}
	if added[headerReason] == "" || foreign {
		return origin, false
	}
	if part, inParts := added[headerPart]; inParts {
		if _, err := fmt.Sscanf(part, "%d/%d", &origin.part, &origin.parts); err != nil {
			return origin, false
		}
	}
	partition, partitionErr := strconv.ParseInt(added[headerPartition], 10, 32)
	offset, offsetErr := strconv.ParseInt(added[headerOffset], 10, 64)
	time, timeErr := strconv.ParseInt(added[headerTimestamp], 10, 64)
	if partitionErr == nil && offsetErr == nil && timeErr == nil && offset >= 0 {
		origin.TopicPartition, origin.offset, origin.time = TopicPartition{added[headerTopic], int32(partition)}, offset, time
	}
	return origin, true
}

// A letter is a dead letter that has been read back.
type letter struct {
	Record          // as it was when it failed
	cause  []Header // those that weir added, but for the owner's
	place  letterPlace
	broken bool // some of its parts are gone, so it has no record

	inherited bool
}

// added returns the value of a header that weir added, or "".
func (l *letter) added(key string) string {
	for _, h := range l.cause {
		if h.Key == key {
			return string(h.Value)
		}
	}
	return ""
}

// version returns the last of the app's whose steps are all known to lack the record.
func (l *letter) version() int {
	version, _ := strconv.Atoi(l.added(headerVersion)) // 0 has no header
	return version
}

// row is for a letter of a repartition topic.
func (l *letter) row() *Row {
	row := &Row{Key: l.Key, Value: l.Value, Headers: l.Headers, Time: l.Time}
	origin, err := hex.DecodeString(l.added(headerOrigin))
	if err == nil && len(origin) > 0 {
		row.Member = origin
	}
	return row
}

// A letterPlace is where a letter, or its last part, lies in its topic.
type letterPlace struct {
	partition int32
	offset    int64
}

// A letterReader finds one input partition's letters in one partition of their topic. A
// task writes a letter's parts in a row, so only those of other inputs come between them.
type letterReader struct {
	owner     LetterOwner
	input     TopicPartition
	topic     LetterTopic
	partition int32

	joined []byte
	parts  int   // how many are in that
	first  int64 // the offset of the first
}

// add returns the letter that a record completes, if any.
func (l *letterReader) add(r *Record) *letter {
	origin, own := l.owner.OriginOf(r.Headers)
	if !own || origin.TopicPartition != l.input || l.owner.Inherited.Had(origin, l.topic, l.partition, r.Offset) {
		return nil
	}
	found := &letter{Record: *r, place: letterPlace{l.partition, r.Offset}, inherited: origin.inherited}
	if r.Headers[len(r.Headers)-1].Key == headerPart {
		l.addPart(r, origin)
		if !origin.Last() {
			return nil
		}
		found.Record, found.broken = l.join()
		origin, _ = l.owner.OriginOf(found.Headers)
	}
	found.Offset, found.Time = origin.offset, origin.time
	found.cause = slices.DeleteFunc(slices.Clone(found.Headers[origin.added:]), func(h Header) bool { return h.Key == headerApp || h.Key == headerIncarnation })
	found.Headers = slices.Clip(found.Headers[:origin.added])
	return found
}

func (l *letterReader) addPart(r *Record, origin Origin) {
	if origin.part != l.parts+1 {
		l.joined, l.parts = nil, 0
	}
	if origin.part == 1 {
		l.first = r.Offset
	}
	if origin.part == l.parts+1 {
		l.joined, l.parts = append(l.joined, r.Value...), origin.part
	}
}

func (l *letterReader) join() (r Record, broken bool) {
	var whole wholeLetter
	err := json.Unmarshal(l.joined, &whole)
	l.joined, l.parts = nil, 0
	r = Record{Key: whole.Key, Value: whole.Value}
	for _, h := range whole.Headers {
		r.Headers = append(r.Headers, Header(h))
	}
	return r, err != nil
}

// resumeAt returns where to go on after a read up to an offset, which may fall within a letter.
func (l *letterReader) resumeAt(end int64) int64 {
	if l.parts > 0 {
		return l.first
	}
	return end
}
