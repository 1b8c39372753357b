package runtime

import (
	"sync"

	"github.com/weirstreams/weir/internal/task"
)

// The sizes that a client can deal with.
const (
	usualRequest    = 100 << 20
	hugeRequest     = 1 << 30
	requestOverhead = 64 << 10
)

// limits knows how large a batch each topic takes that the app writes.
type limits struct {
	declared map[string]int // the topics that the plan names
	routed   sync.Map       // the task.Destination of each topic that a record has chosen
}

func (l *limits) route(topic string) (task.Destination, bool) {
	known, _ := l.routed.Load(topic)
	to, ok := known.(task.Destination)
	return to, ok
}

func (l *limits) addRoute(topic string, to task.Destination) task.Destination {
	to.Limit = min(to.Limit, int(l.largestRequest())-requestOverhead) // the producer is made already
	l.routed.Store(topic, to)
	return to
}

func (l *limits) batch(topic string) int {
	if to, ok := l.route(topic); ok {
		return max(to.Limit, 512)
	}
	return min(max(l.declared[topic], 512), hugeRequest-requestOverhead)
}

func (l *limits) largestBatch() (size int) {
	for topic := range l.declared {
		size = max(size, l.batch(topic))
	}
	return size
}

func (l *limits) largestRequest() int32 {
	return int32(max(usualRequest, l.largestBatch()+requestOverhead))
}
