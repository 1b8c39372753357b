package workload

import (
	"context"
	"fmt"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/bench/internal/kafkaio"
)

// output is the committed output read so far, as compaction would leave it.
type output struct {
	decoder *decoder
	records int
	live    map[slot]*entry
}

// slot is what compaction and consumers take for one key. A parent that is
// written under two schema ids, or to two partitions, has two.
type slot struct {
	kafkaio.Partition
	key string
}

type entry struct {
	value []byte

	// The verdict holds while the value stays and judgedAt records are loaded, so
	// following a large output decodes only what changed.
	verdict  *verdict
	judgedAt int
}

func newOutput(registry *sr.Client) *output {
	return &output{
		decoder: &decoder{registry: registry, schemas: make(map[int]*avro.Schema)},
		live:    make(map[slot]*entry),
	}
}

func (o *output) add(record *kgo.Record) {
	at := slot{partitionOf(record), string(record.Key)}
	o.records++
	if record.Value == nil {
		delete(o.live, at)
		return
	}
	e := o.live[at]
	if e == nil {
		e = new(entry)
		o.live[at] = e
	}
	// A copy, since the record's bytes would keep its whole fetch alive.
	e.value, e.verdict = append(e.value[:0], record.Value...), nil
}

func (j *Job) add(_ context.Context, record *kgo.Record) error {
	if j.history != nil {
		j.history.unjudged = append(j.history.unjudged, record)
	}
	if record.Topic != j.cfg.totalsTopic() {
		j.output.add(record)
	}
	return nil
}

// readOutput reads at least up to the offsets that listEnds gives now.
func (j *Job) readOutput(ctx context.Context, listEnds kafkaio.Lister) error {
	ends, err := kafkaio.Offsets(ctx, listEnds, j.Outputs())
	if err != nil {
		return err
	}
	starts, err := kafkaio.Offsets(ctx, j.admin.ListStartOffsets, j.Outputs())
	if err != nil {
		return err
	}
	j.tail.SkipTo(starts)
	if err := j.tail.ReadTo(ctx, ends); err != nil {
		return fmt.Errorf("reading %v: %w", j.Outputs(), err)
	}
	return nil
}

func partitionOf(r *kgo.Record) kafkaio.Partition {
	return kafkaio.Partition{Topic: r.Topic, Number: r.Partition}
}
