package runtime

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

const (
	replayLogEvery = 10 * time.Second

	// replaysAtOnce bounds the memory of an instance's replays, each of which has a round and a client.
	replaysAtOnce = 2
)

// A replayWatch tells an instance's tasks of the latest request to replay dead letters, and logs their progress.
type replayWatch struct {
	request atomic.Pointer[task.ReplayRequest] // nil if there has been none
	slots   chan struct{}                      // a semaphore
}

// follow is told the latest request, or nil, about once a second.
func (w *replayWatch) follow(e *env, request *task.ReplayRequest) {
	if known := w.request.Load(); request != nil && e.Plan.Subs[0].Policy.Topic != "" && (known == nil || known.ID != request.ID) {
		w.request.Store(request)
		e.health.assignment().wake()
	}
	for _, t := range e.health.assignment().all() {
		if t.runner != nil {
			t.runner.replayer.log()
		}
	}
}

// A replayer is a runner's part in replays.
type replayer struct {
	runner  *runner
	running *task.ReplayRequest // for which it holds a slot

	began     atomic.Pointer[task.ReplayRequest] // the last that it has worked on
	committed atomic.Pointer[map[string]task.ReplayProgress]
	logged    map[string]loggedReplay // by input; it is the watch's
}

type loggedReplay struct {
	request string
	done    bool
	at      time.Time
}

// steer has the task work on the latest request, once a slot is free.
func (p *replayer) steer() {
	r := p.runner
	request := r.replays.request.Load()
	if p.running != nil && (p.running != request || !r.task.Replaying()) {
		p.end()
	}
	if request == nil || p.running != nil || !r.task.NeedsReplay(request) {
		return
	}
	select {
	case r.replays.slots <- struct{}{}:
		const least, bytesEach = 1024, 128
		p.running = request
		p.began.Store(request)
		r.task.BeginReplay(request, task.ReplayEnv{Read: p.read, RoundSize: max(least, int(r.memory.queues/replaysAtOnce/bytesEach))})
	default:
	}
}

// end gives up the slot to a task that waits for one.
func (p *replayer) end() {
	if p.running != nil {
		p.runner.task.EndReplay()
		p.running = nil
		<-p.runner.replays.slots
		p.runner.health.assignment().wake()
	}
}

// read is the Read of a task.ReplayEnv.
func (p *replayer) read(at task.TopicPartition, from, end int64) (<-chan task.ReplayBatch, func()) {
	r, batches := p.runner, make(chan task.ReplayBatch, 1)
	ctx, cancel := context.WithCancel(r.ctx)
	send := func(b task.ReplayBatch) {
		select {
		case batches <- b:
			r.wake.send()
		case <-ctx.Done():
		}
	}
	var reading sync.WaitGroup
	reading.Go(func() {
		start, err := readRetained(ctx, r.env, kafka.PartitionRange(at.Topic, at.Partition, from, end), at.Partition, send)
		if ctx.Err() == nil { // a task that is stopped has not failed to read
			send(task.ReplayBatch{Start: start, Last: true, Err: r.explainRefusal(err)})
		}
	})
	return batches, func() {
		cancel()
		reading.Wait()
	}
}

// readRetained sends what retention has left of a partition's range, and returns the offset below which it left nothing.
func readRetained(ctx context.Context, e *env, unread kafka.Range, partition int32, send func(task.ReplayBatch)) (start int64, err error) {
	size := int32(e.memory.fetch() / 4)
	options := e.readOptions(kgo.FetchMaxBytes(size), kgo.FetchMaxPartitionBytes(size))
	var lost error
	err = retry.Do(ctx, e.Log, "the records for a replay", func(ctx context.Context) error {
		starts, err := kafka.ListPartitionOffsets(ctx, e.client, kafka.LogStart, map[string][]int32{unread.Topic: {partition}})
		if err != nil {
			return err
		}
		if first := starts[unread.Topic][partition]; first > unread.From[partition] {
			start, unread.From[partition] = first, first
		} else if lost != nil {
			return lost // not to retention, so the log was cut back
		}
		lost = nil
		err = kafka.ReadRange(ctx, options, unread, func(fetched []*kgo.Record) error {
			records := make([]task.Record, len(fetched))
			for i, r := range fetched {
				records[i] = task.Record{Key: r.Key, Value: r.Value, Headers: task.ConvertHeaders[task.Header](r.Headers), Offset: r.Offset}
			}
			send(task.ReplayBatch{Records: records})
			return ctx.Err()
		})
		if errors.Is(err, kafka.ErrDataLoss) {
			lost = err
			return retry.Later(err)
		}
		return err
	})
	return start, err
}

// A ReplayStatus is one input's committed progress with the latest request.
type ReplayStatus struct {
	Topic string
	task.ReplayProgress
}

func (p *replayer) status() (all []ReplayStatus) {
	request, committed := p.runner.replays.request.Load(), p.committed.Load()
	if request == nil || committed == nil {
		return nil
	}
	for _, topic := range slices.Sorted(maps.Keys(*committed)) {
		if progress := (*committed)[topic]; progress.Request == request.ID {
			all = append(all, ReplayStatus{topic, progress})
		}
	}
	return all
}

// log says nothing of a request that an earlier owner of the task has finished.
func (p *replayer) log() {
	began := p.began.Load()
	for _, s := range p.status() {
		last := p.logged[s.Topic]
		if began == nil || began.ID != s.Request || last.request == s.Request && (last.done || !s.Done && time.Since(last.at) < replayLogEvery) {
			continue
		}
		p.logged[s.Topic] = loggedReplay{s.Request, s.Done, time.Now()}
		log := p.runner.Log.With("topic", s.Topic, "partition", p.runner.Partition,
			"replayed", s.Replayed, "superseded", s.Superseded, "failed", s.Failed, "undecided", s.Undecided, "left", s.Left)
		switch {
		case s.Error != "":
			log.Warn("could not replay dead letters", "cause", s.Error)
		case s.Done:
			log.Info("replayed dead letters")
		default:
			log.Info("replaying dead letters")
		}
	}
}
