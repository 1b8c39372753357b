package task

import (
	"slices"
	"strings"
)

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

// Trace returns those of the Cause's headers that carry a trace. Only they go
// through tables: any other would describe one record of the many in a row.
func (t *Task) Trace() []Header {
	if len(t.Cause) == 0 {
		return nil
	}
	return traceOf(t.Cause)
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
