package jobs

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/bench/internal/kafkaio"
)

// A judge compares a job's output with the batch computation over its input.
type judge interface {
	// expect takes each input record, in order.
	expect(event)

	// see takes each committed output record. Its error is for a failure to look.
	see(context.Context, *kgo.Record) error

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

// Verify reads the committed output to its end and compares it with the batch
// computation over the input loaded so far. It waits for transactions that are open
// on the output, so it sees the last commit of a program that has just stopped.
//
// Wrong is empty if the output is right. An error means that Verify could not look,
// and the Job is of no further use. Repeated calls read only what is new.
func (j *Job) Verify(ctx context.Context) (wrong string, err error) {
	if err := j.readOutput(ctx); err != nil {
		return "", fmt.Errorf("reading topic %q: %w", j.outputTopic(), err)
	}
	var found []string
	for _, f := range j.judge.faults() {
		if f.count > 0 {
			found = append(found, fmt.Sprintf("%d %s (%s)", f.count, f.what, f.example))
		}
	}
	return strings.Join(found, "; "), nil
}

func (j *Job) readOutput(ctx context.Context) error {
	ends, err := kafkaio.Offsets(ctx, j.admin.ListEndOffsets, j.Outputs())
	if err != nil {
		return err
	}
	return j.output.ReadTo(ctx, ends)
}
