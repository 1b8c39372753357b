package task

import "time"

// A Header is a Kafka record header.
type Header struct {
	Key   string
	Value []byte
}

// A Record is a Kafka record on its way into or out of a task. A nil key or
// value is null.
type Record struct {
	Key, Value []byte
	Headers    []Header
	Time       int64 // Unix milliseconds
	Offset     int64 // of an input
	Partition  int32 // of an output
	Control    bool  // it only moves the position, as a transaction's marker does
}

// Size returns about what the record takes in memory.
func (r *Record) Size() int {
	const fixed = 96
	return fixed + r.payload()
}

// MessageBytes returns the least max.message.bytes with which the record is written.
func (r *Record) MessageBytes() int { return batchOverhead + r.payload() }

func (r *Record) payload() int { return len(r.Key) + len(r.Value) + headersSize(r.Headers) }

func headersSize(headers []Header) (size int) {
	const lengths = 10
	for _, h := range headers {
		size += lengths + len(h.Key) + len(h.Value)
	}
	return size
}

// ConvertHeaders copies headers from one of the packages that define them to
// another.
func ConvertHeaders[To, From ~struct {
	Key   string
	Value []byte
}](headers []From) []To {
	if len(headers) == 0 {
		return nil
	}
	converted := make([]To, len(headers))
	for i, h := range headers {
		converted[i] = To(h)
	}
	return converted
}

// Timestamp returns the time of a record that the client has read, in Unix milliseconds.
//
// The client multiplies them by a million, which overflows after the year 2262. That
// can be undone: a million is 64 times an odd number, which has an inverse modulo 2^64.
func Timestamp(read time.Time) int64 {
	const inverseOf15625 = 8723391485480952121
	if read.IsZero() {
		return noTimestamp // the oldest message format has none
	}
	return read.UnixNano() * inverseOf15625 >> 6
}
