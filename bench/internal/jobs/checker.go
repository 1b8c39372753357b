package jobs

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A checker compares a job's output with the batch computation over its input.
type checker interface {
	// expect takes each input record, in order.
	expect(event)

	// observe takes each committed output record. Its error is for a failure to look.
	observe(context.Context, *kgo.Record) error

	faults() []fault
}

// A fault is one way to be wrong, with how often it was found.
type fault struct {
	what    string
	count   int
	example string
}

// add keeps the first example, and makes no other.
func (f *fault) add(example func() string) {
	f.count++
	if f.count == 1 {
		f.example = example()
	}
}

func placeOf(r *kgo.Record) string {
	return fmt.Sprintf("partition %d, offset %d", r.Partition, r.Offset)
}
