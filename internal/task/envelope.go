package task

import (
	"bytes"
	"encoding/binary"
)

// An envelope is the value of a repartition record: its format, then rows. A
// row is a byte that says which fields it has, its time as a varint, and those
// fields, each after its length. Headers are a count, then keys and values.
//
// Rows on their way to a step that goes by time are in the timed format, which is followed
// by twice the number of their channel, plus one if they may be redated. Such a row's time may be followed by the way
// from there to its instant, and the last may be a watermark.
const (
	envelopeFormat = 1
	timedFormat    = 2

	noChannel    = -1
	mostChannels = 1 << 20
)

const (
	hasKey = 1 << iota
	hasMember
	hasValue
	hasOld
	hasHeaders
	hasDelay
	isWatermark
	knownFields = 1<<iota - 1
)

// A Row is one change on its way through a repartition topic. A nil field is
// absent.
type Row struct {
	Key     []byte // canonical; it decides the partition
	Member  []byte // in a regrouped table, the row's identity within its group
	Value   []byte
	Old     []byte // in a regrouped table, the value that is taken back
	Headers []Header
	Time    int64

	delay       Instant // from its time to its instant
	isWatermark bool    // see writeWatermarks
}

func (r *Row) instant() Instant { return recordInstant(r.Time) + r.delay }

func (r *Row) fields() [4]*[]byte { return [...]*[]byte{&r.Key, &r.Member, &r.Value, &r.Old} }

// size bounds the length of the row's encoding.
func (r *Row) size() int {
	const fixed = 1 + 2*binary.MaxVarintLen64 + 5*binary.MaxVarintLen32
	return fixed + len(r.Key) + len(r.Member) + len(r.Value) + len(r.Old) + headersSize(r.Headers)
}

func (r *Row) appendTo(dst []byte) []byte {
	start := len(dst)
	dst = binary.AppendVarint(append(dst, 0), r.Time)
	if r.delay != 0 {
		dst[start] |= hasDelay
		dst = binary.AppendVarint(dst, int64(r.delay))
	}
	if r.isWatermark {
		dst[start] |= isWatermark
	}
	for i, field := range r.fields() {
		if *field != nil {
			dst[start] |= 1 << i
			dst = AppendField(dst, *field)
		}
	}
	if len(r.Headers) > 0 {
		dst[start] |= hasHeaders
		dst = AppendHeaders(binary.AppendUvarint(dst, uint64(len(r.Headers))), r.Headers)
	}
	return dst
}

// An envelopeHead is what comes before the rows.
type envelopeHead struct {
	channel int // or noChannel
	redated bool
}

func (h envelopeHead) appendTo(dst []byte) []byte {
	if h.channel == noChannel {
		return append(dst, envelopeFormat)
	}
	number := 2 * uint64(h.channel)
	if h.redated {
		number++
	}
	return binary.AppendUvarint(append(dst, timedFormat), number)
}

// begins reports whether an envelope has the head.
func (h envelopeHead) begins(envelope []byte) bool {
	var head [envelopeHeader]byte
	return h.channel == noChannel || bytes.HasPrefix(envelope, h.appendTo(head[:0]))
}

// openEnvelope returns an envelope's head and its rows, of which there is at least one.
func openEnvelope(value []byte) (head envelopeHead, rows []byte, err error) {
	if err := CheckFormat(value, timedFormat); err != nil {
		return head, nil, err
	}
	head.channel, rows = noChannel, value[1:]
	if value[0] == timedFormat {
		number, n := binary.Uvarint(rows)
		if n <= 0 || number/2 >= mostChannels {
			return head, nil, ErrMalformed
		}
		head, rows = envelopeHead{int(number / 2), number%2 == 1}, rows[n:]
	}
	if len(rows) == 0 {
		return head, nil, ErrMalformed
	}
	return head, rows, nil
}

// read sets r to the first of some rows and returns the others.
func (r *Row) read(rows []byte) (rest []byte, err error) {
	has := rows[0]
	time, n := binary.Varint(rows[1:])
	if n <= 0 || has&^knownFields != 0 {
		return nil, ErrMalformed
	}
	*r, rest = Row{Time: time, isWatermark: has&isWatermark != 0}, rows[1+n:]
	if has&hasDelay != 0 {
		delay, n := binary.Varint(rest)
		if n <= 0 {
			return nil, ErrMalformed
		}
		r.delay, rest = Instant(delay), rest[n:]
	}
	for i, field := range r.fields() {
		if has&(1<<i) != 0 {
			if *field, rest, err = CutField(rest); err != nil {
				return nil, err
			}
		}
	}
	if has&hasHeaders == 0 {
		return rest, nil
	}
	count, n := binary.Uvarint(rest)
	if n <= 0 {
		return nil, ErrMalformed
	}
	for rest = rest[n:]; count > 0 && err == nil; count-- {
		r.Headers, rest, err = cutHeader(r.Headers, rest)
	}
	return rest, err
}

func (r *Row) asRecord() Record {
	return Record{Key: r.Key, Value: r.Value, Headers: r.Headers, Time: r.Time}
}

func (r *Row) asWatermark() (watermark Instant, behind bool, heldBy TopicPartition) {
	partition, _ := binary.Uvarint(r.Member)
	return Instant(r.Time), r.Value != nil, TopicPartition{string(r.Key), int32(partition)}
}

// seek sets r to the row of an envelope that has an index, and returns those after it.
func (r *Row) seek(envelope []byte, index int) (rest []byte, err error) {
	_, rest, err = openEnvelope(envelope)
	for i := 0; i <= index && err == nil; i++ {
		if len(rest) == 0 {
			return nil, ErrMalformed
		}
		rest, err = r.read(rest)
	}
	return rest, err
}
