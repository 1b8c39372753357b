package kafkaio

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

const progressEvery = 8192

// Load writes the records numbered from first to below end, and returns once the
// broker has them. Now and then, and at the end, it calls progress, which may be nil.
func Load(ctx context.Context, client *kgo.Client, first, end int, record func(n int) (*kgo.Record, error), progress func(next int)) error {
	if progress == nil {
		progress = func(int) {}
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	acknowledged := func(r *kgo.Record, err error) {
		if err != nil {
			fail(fmt.Errorf("loading topic %q: %w", r.Topic, err))
		}
	}
	for n := first; n < end && ctx.Err() == nil; {
		r, err := record(n)
		if err != nil {
			return err
		}
		client.Produce(ctx, r, acknowledged)
		n++
		if n%progressEvery == 0 && n < end {
			progress(n)
		}
	}
	// Flush fails only by its context, whose cause says more.
	if client.Flush(ctx) != nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	progress(end)
	return nil
}
