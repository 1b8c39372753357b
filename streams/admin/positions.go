package admin

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka/meta"
)

// readPositions returns where an app goes on, by topic. Those are its group's offsets, and
// for weir, where they have expired, its checkpoints.
func readPositions(ctx context.Context, c *cluster, a *app) (map[string]offsets, error) {
	committed, err := c.groupOffsets(ctx, a.id)
	if err != nil {
		return nil, err
	}
	positions := map[string]offsets{}
	add := func(topic string, partition int32, offset int64) {
		if positions[topic] == nil {
			positions[topic] = offsets{}
		}
		if _, ok := positions[topic][partition]; !ok {
			positions[topic][partition] = offset
		}
	}
	committed.Each(func(o kadm.OffsetResponse) { add(o.Topic, o.Partition, o.At) })

	// Committed checkpoints cannot be read past an open transaction, so they are read only if needed.
	lacking := false
	eachCheckpoint(a.meta, func(topic string, partition int32, _ int64) {
		_, ok := positions[topic][partition]
		lacking = lacking || !ok && c.has(topic)
	})
	if lacking {
		contents, err := c.readMeta(ctx, a.id, kgo.ReadCommitted())
		if err != nil {
			return nil, fmt.Errorf("cannot read the checkpoints of app %q: %w", a.id, err)
		}
		eachCheckpoint(contents, add)
	}
	return positions, nil
}

func eachCheckpoint(contents meta.Contents, visit func(topic string, partition int32, offset int64)) {
	for key, checkpoint := range contents.Checkpoints {
		if partition, err := strconv.ParseInt(key[strings.LastIndex(key, "/")+1:], 10, 32); err == nil {
			for topic, offset := range checkpoint.Offsets {
				visit(topic, int32(partition), offset)
			}
		}
	}
}
