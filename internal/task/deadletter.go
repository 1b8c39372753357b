package task

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The headers of a dead letter, all UTF-8 text. The first six are Kafka Streams'
// (KIP-1034), which has none for the step.
const (
	headerException  = "__streams.errors.exception"
	headerMessage    = "__streams.errors.message"
	headerStacktrace = "__streams.errors.stacktrace"
	headerTopic      = "__streams.errors.topic"
	headerPartition  = "__streams.errors.partition"
	headerOffset     = "__streams.errors.offset"

	headerStep      = "__weir.errors.step"
	headerReason    = "__weir.errors.reason"
	headerTimestamp = "__weir.errors.timestamp"
	headerKey       = "__weir.errors.key"
	headerVersion   = "__weir.errors.version"
	headerOrigin    = "__weir.errors.origin"

	headerApp         = "__weir.errors.app"
	headerIncarnation = "__weir.errors.incarnation"
)

// longestText bounds what weir says in a header, since an error may quote the
// whole record.
const longestText = 8 << 10

// leaveOut counts a record that failed, and sends its dead letter if it gets one.
func (h *Failures) leaveOut(f *Failure, topic string, r Record, forReplay []Header) error {
	err := &RecordError{Topic: topic, Partition: h.outputs.partition, Offset: r.Offset, Step: f.step, Err: f.err}
	h.leftOut++
	if h.skips(f, err) {
		return nil
	}
	cause := DeadLetterHeaders(f.err, f.step, f.fault.String(), TopicPartition{topic, h.outputs.partition}, r)
	return h.sendDeadLetter(f, r.Key, r.Value, r.Headers, append(cause, forReplay...))
}

// replayHeaders returns what a replay must know of a Record or a Row that has failed.
func (s *Inputs) replayHeaders(in *input, item any) (headers []Header) {
	version := in.stages.change.Version
	if in.stages.Audience != Everyone {
		version-- // the other audience has its own try at the record
	}
	if s.replay.rules[in].Muted {
		version = doubtful
	}
	if version != 0 {
		headers = append(headers, numberHeader(headerVersion, int64(version)))
	}
	row, isRow := item.(*Row)
	if isRow && row.Member != nil && s.replay.rules[in].Outdated != nil {
		headers = append(headers, Header{headerOrigin, hex.AppendEncode(nil, row.Member)})
	}
	return headers
}

// DeadLetterHeaders returns those that say why a record has failed, and where it was read.
func DeadLetterHeaders(cause error, step, reason string, from TopicPartition, r Record) []Header {
	return append(causeHeaders(cause, step, reason),
		Header{headerTopic, []byte(from.Topic)}, numberHeader(headerPartition, int64(from.Partition)),
		numberHeader(headerOffset, r.Offset), numberHeader(headerTimestamp, r.Time))
}

// skips counts what is left out, and reports whether that is all there is to do.
func (h *Failures) skips(f *Failure, cause error) bool {
	skip, fate := h.policy.action(f.fault) == Skip, ", dead-lettered"
	if skip {
		fate = ", skipped"
	}
	h.drops.add(Drop{f.step, f.fault.String() + fate}, cause, 0)
	return skip
}

// HoldBack counts a key that failed to flush, and sends its dead letter if it gets
// one. The value of that is the cause, as a null would read as a deletion.
func (h *Failures) HoldBack(f *Failure, id []byte) error {
	if h.policy.action(f.fault) == Skip {
		h.drops.add(Drop{f.step, f.fault.String() + ", key held back"}, f.err, 0)
		return nil
	}
	h.drops.add(Drop{f.step, f.fault.String() + ", key held back and dead-lettered"}, f.err, 0)
	headers := h.keyHeaders(f)
	if bad, ok := errors.AsType[*KeyError](f.err); ok {
		headers = append(headers, Header{headerKey, []byte(bad.Key)})
	}
	return h.sendDeadLetter(f, id, headerText(f.err.Error()), nil, headers)
}

// sendDeadLetter gives the letter no time of its own. The record's may be one
// that the broker refuses, or so old that retention would take the letter at once.
func (h *Failures) sendDeadLetter(f *Failure, key, value []byte, own, added []Header) (err error) {
	added = slices.Concat(added, h.owner.Headers())
	sink, letter := h.outputs.Sink(h.policy.Topic, Murmur2), Record{Key: key, Value: value, Headers: slices.Concat(own, added), Time: NoTimestamp}
	switch {
	case key == nil && sink.compacted:
		err = fmt.Errorf("it has no key, and topic %q is compacted; set its cleanup.policy to delete and start again", sink.topic)
	case letter.payload() > sink.limit:
		err = sink.writeInParts(letter, added)
	default:
		err = sink.Write(letter)
	}
	if err != nil {
		h.Step = f.step
		return Blame(Blameless, fmt.Errorf("%w\nIts dead letter cannot be written: %w", f.err, err))
	}
	return nil
}

// keyHeaders are those of a failure that no one record has caused.
func (h *Failures) keyHeaders(f *Failure) []Header {
	return append(causeHeaders(f.err, f.step, f.fault.String()), numberHeader(headerPartition, int64(h.outputs.partition)))
}

func numberHeader(key string, n int64) Header { return Header{key, strconv.AppendInt(nil, n, 10)} }

func causeHeaders(cause error, step, reason string) []Header {
	root := cause
	for errors.Unwrap(root) != nil {
		root = errors.Unwrap(root)
	}
	kind, trace := fmt.Sprintf("%T", root), cause.Error()
	message := trace
	if p, ok := errors.AsType[*panicError](cause); ok {
		kind, message = "panic", strings.Replace(trace, "\n"+p.stack, "", 1)
	}
	return []Header{
		{headerException, []byte(kind)},
		{headerMessage, headerText(message)},
		{headerStacktrace, headerText(trace)},
		{headerStep, []byte(step)},
		{headerReason, []byte(reason)},
	}
}

func headerText(text string) []byte {
	if len(text) > longestText {
		text = fmt.Sprintf("%s... (%d more bytes)", text[:longestText], len(text)-longestText)
	}
	return []byte(strings.ToValidUTF8(text, "\uFFFD"))
}

// A dead letter that is too large for its topic goes in parts, so that nothing of it
// is lost and it stops nothing. Their values, joined, are the whole letter as JSON.
// Each has the start of the key, which keeps them in one partition, and the headers
// that weir added, cut short.
const (
	headerPart = "__weir.errors.part" // as in "2/5"

	shortText     = 256 // what a part keeps of the key, and of each header
	smallestShare = 256
)

type wholeLetter struct {
	Key     []byte        `json:"key"`
	Value   []byte        `json:"value"`
	Headers []wholeHeader `json:"headers"`
}

type wholeHeader struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

// writeInParts is given the letter, and the headers that it ends with.
func (s Sink) writeInParts(letter Record, added []Header) error {
	whole := wholeLetter{Key: letter.Key, Value: letter.Value}
	for _, h := range letter.Headers {
		whole.Headers = append(whole.Headers, wholeHeader(h))
	}
	text, err := json.Marshal(whole)
	if err != nil {
		return err
	}

	part := Record{Key: letter.Key[:min(len(letter.Key), shortText)], Time: NoTimestamp}
	for _, h := range added {
		part.Headers = append(part.Headers, Header{h.Key, []byte(strings.ToValidUTF8(string(h.Value[:min(len(h.Value), shortText)]), ""))})
	}
	part.Headers = append(part.Headers, Header{headerPart, fmt.Appendf(nil, "%d/%[1]d", len(text))})
	room := s.limit - part.payload()
	if room < smallestShare {
		return s.outputs.tooLarge(s.topic, part.payload()+smallestShare)
	}
	shares := slices.Collect(slices.Chunk(text, room))
	for i, share := range shares {
		part.Value, part.Headers[len(added)].Value = share, fmt.Appendf(nil, "%d/%d", i+1, len(shares))
		if err := s.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// CountDeadLetters counts the letters in the records of their topic.
func CountDeadLetters(records []Record) (letters int64) {
	for i := range records {
		last := records[i].Headers[len(records[i].Headers)-1]
		if last.Key != headerPart || bytes.HasPrefix(last.Value, []byte("1/")) {
			letters++
		}
	}
	return letters
}
