package task

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
)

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
		return NoTimestamp // the oldest message format has none
	}
	return read.UnixNano() * inverseOf15625 >> 6
}

// The headers that carry a trace: W3C's, Zipkin's, Jaeger's and Datadog's.
var (
	traceNames    = []string{"traceparent", "tracestate", "baggage", "b3", "uber-trace-id"}
	tracePrefixes = []string{"x-b3-", "uberctx-", "x-datadog-"}
)

// IsTrace reports whether a header carries a trace.
func IsTrace(h Header) bool {
	return slices.ContainsFunc(traceNames, func(name string) bool { return strings.EqualFold(h.Key, name) }) ||
		slices.ContainsFunc(tracePrefixes, func(prefix string) bool {
			return len(h.Key) > len(prefix) && strings.EqualFold(h.Key[:len(prefix)], prefix)
		})
}

func traceOf(headers []Header) (trace []Header) {
	if !slices.ContainsFunc(headers, func(h Header) bool { return !IsTrace(h) }) {
		return headers
	}
	for _, h := range headers {
		if IsTrace(h) {
			trace = append(trace, h)
		}
	}
	return trace
}

// TraceContext adds to a context the trace that some headers carry, for
// OpenTelemetry. It reads W3C's headers, and those of the global propagator.
func TraceContext(ctx context.Context, headers []Header) context.Context {
	if !slices.ContainsFunc(headers, IsTrace) {
		return ctx
	}
	carrier := propagation.MapCarrier{}
	for _, h := range traceOf(headers) {
		carrier[strings.ToLower(h.Key)] = string(h.Value)
	}
	return propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{}, otel.GetTextMapPropagator()).Extract(ctx, carrier)
}
