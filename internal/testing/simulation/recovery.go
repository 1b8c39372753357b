package simulation

import (
	"maps"

	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/task"
)

// readRecovery makes the requests of a recovery, and lets the others go on between any two.
func readRecovery(w *world, r *protocol.Recovery) {
	for _, read := range r.Reads() {
		switch read.Kind {
		case protocol.ReadMeta:
			end := w.meta.end
			w.await(func() bool { return w.meta.stable() >= end })
			r.Retention, r.Checkpoints = &w.broker, map[protocol.TaskID]task.Checkpoint{}
			for _, e := range w.meta.decided(0) {
				if e.checkpoint != nil && !e.aborted() {
					r.Checkpoints[e.checkpoint.Task] = e.checkpoint.Checkpoint
				}
			}
		case protocol.ReadGroup:
			r.Group = maps.Clone(w.broker.offsets)
		default:
			*read.Into = protocol.Offsets{}
			for _, topic := range read.Topics {
				for i, log := range w.broker.topics[topic] {
					bounds := [...]int64{protocol.ListStarts: log.start, protocol.ListStable: log.stable(), protocol.ListEnds: log.end}
					(*read.Into)[task.TopicPartition{Topic: topic, Partition: int32(i)}] = bounds[read.Kind]
				}
			}
		}
		w.pause()
	}
}
