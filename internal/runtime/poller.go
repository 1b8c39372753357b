package runtime

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/task"
)

func partitionOf(p kgo.FetchTopicPartition) task.TopicPartition {
	return task.TopicPartition{Topic: p.Topic, Partition: p.Partition}
}

func setOf(at task.TopicPartition) map[string][]int32 {
	return map[string][]int32{at.Topic: {at.Partition}}
}

// A poller reads a changing set of partitions. The changes are made by its own
// goroutine, between polls, so records fetched for a reader that has stopped
// never reach its successor, which would then skip those before them.
type poller struct {
	client   *kgo.Client
	options  []kgo.Opt
	unpacker *kafka.Unpacker
	queued   atomic.Int64 // bytes that were fetched and wait to be processed
	stopped  chan struct{}

	mu        sync.Mutex
	changes   []func()
	interrupt context.CancelFunc
}

// newPoller is told all the topics that it may come to read. A client that is given
// a new one while it asks the cluster about another waits a second to try again.
func newPoller(e *env, topics []string, more ...kgo.Opt) (p *poller, err error) {
	p = &poller{stopped: make(chan struct{}), interrupt: func() {}}
	p.unpacker, err = kafka.NewUnpacker(e.readOptions(), func() int64 { return e.memory.queues - p.queued.Load() })
	if err != nil {
		return nil, err
	}
	p.options = e.readOptions(slices.Concat([]kgo.Opt{
		kgo.KeepControlRecords(), // so that a position can reach the end of its partition
		kgo.FetchMaxBytes(int32(e.memory.fetch())),
		kgo.FetchMaxPartitionBytes(int32(e.memory.fetch() / 4)),
	}, p.unpacker.Options(), more)...)
	return p, p.connect(topics)
}

// connect gives the poller a new client, which consumes nothing yet.
func (p *poller) connect(topics []string, more ...kgo.Opt) error {
	noneYet := map[string]map[int32]kgo.Offset{}
	for _, topic := range topics {
		noneYet[topic] = nil
	}
	client, err := kgo.NewClient(slices.Concat(p.options, more, []kgo.Opt{kgo.ConsumePartitions(noneYet)})...)
	if err != nil {
		return err
	}
	if p.client != nil {
		p.client.Close()
	}
	p.client = client
	return nil
}

func (p *poller) poll(alive context.Context, take func(kgo.Fetches)) {
	defer func() { p.client.Close() }()
	defer close(p.stopped)
	for alive.Err() == nil {
		ctx, cancel := context.WithCancel(alive)
		p.mu.Lock()
		changes := p.changes
		p.changes, p.interrupt = nil, cancel
		p.mu.Unlock()
		for _, change := range changes {
			change()
		}
		take(p.unpacker.Poll(ctx, p.client))
		cancel()
	}
}

func (p *poller) change(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.changes = append(p.changes, change)
	p.interrupt()
}

// changeNow returns once the change is made, or the poller has stopped.
func (p *poller) changeNow(change func()) {
	made := make(chan struct{})
	p.change(func() {
		change()
		close(made)
	})
	select {
	case <-made:
	case <-p.stopped:
	}
}

func (p *poller) consume(at task.TopicPartition, offset int64) {
	p.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{at.Topic: {at.Partition: kgo.NewOffset().At(offset)}})
}

func (p *poller) forget(at task.TopicPartition) {
	p.client.RemoveConsumePartitions(setOf(at))
	p.resume(at) // a pause would outlast the removal
}

func (p *poller) pause(at task.TopicPartition) { p.client.PauseFetchPartitions(setOf(at)) }

func (p *poller) resume(at task.TopicPartition) { p.client.ResumeFetchPartitions(setOf(at)) }
