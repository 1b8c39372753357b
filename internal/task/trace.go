package task

import (
	"context"
	"slices"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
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
