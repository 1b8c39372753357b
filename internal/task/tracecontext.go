package task

import (
	"context"
	"slices"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
)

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
