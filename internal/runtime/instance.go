package runtime

import (
	"context"
	"maps"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/runtime/queryable"
	"github.com/weirstreams/weir/internal/task"
)

// stopTimeout bounds the wait for the last commit, once the app is told to stop.
const stopTimeout = 10 * time.Second

// services are the parts of an instance that its tasks and its loop share.
type services struct {
	*env
	fetcher      *fetcher
	restorer     *restorer
	checkpoints  *checkpointReader
	purger       *purger
	backpressure *backpressure
	sources      *sourceWatch
	barriers     *barriers
	drops        *dropLog
	replays      *replayWatch
	changes      *changeWatch
	backfills    *fetcher // nil if the plan has none
	globals      task.GlobalCopies
	queryable    *queryable.Stores

	workers chan struct{} // a semaphore
	changed signal        // a task's activity has
	reports chan report
}

// runInstance starts the parts, runs the loop, and returns once all have ended.
func runInstance(ctx context.Context, e *env) (err error) {
	e.layout, e.limits.declared = protocol.Layout{Subs: e.Plan.Subs, Partitions: e.topics.Partitions}, e.topics.Limits
	e.Metrics.SetLimits(e.topics.Limits)
	e.layout.Starts = protocol.Offsets{}
	for topic, record := range e.topics.Manifest.Topics {
		maps.Copy(e.layout.Starts, byPartition(kafka.Offsets{topic: record.Starts}))
	}
	ctx, e.reload = context.WithCancelCause(ctx)
	defer e.reload(nil)
	defer func() {
		if cause := context.Cause(ctx); err == nil && reloads(cause) {
			err = cause
		}
	}()
	if e.prober, err = kafka.NewClient(e.readOptions()...); err != nil {
		return err
	}
	defer e.prober.Close()
	e.alive, e.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	defer e.background.Wait()
	defer e.fail(nil)
	defer context.AfterFunc(ctx, func() {
		if retry.Sleep(e.alive, stopTimeout) == nil {
			e.fail(protocol.ErrUncommitted)
		}
	})()

	group := newGroup(e)
	s := &services{
		env: e, checkpoints: newCheckpointReader(e), drops: &dropLog{env: e}, queryable: queryable.NewStores(group.confirm),
		workers: make(chan struct{}, e.Workers), changed: newSignal(), reports: make(chan report),
	}
	defer serveQueries(e, s.queryable)()

	// The producer comes first. It aborts the transaction that a predecessor left
	// open, which would otherwise hold up our own reads until it timed out.
	committer := &committer{services: s, membership: group.observe}
	if err := committer.renewProducer(ctx); committer.producer == nil {
		return err
	}
	defer func() { committer.producer.close() }()
	if err := s.start(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	return newLoop(s, group, committer).run(ctx)
}

// start returns once the global tables are loaded. The instance joins its group only
// then, so that no task waits here that could be running elsewhere.
func (s *services) start(ctx context.Context) (err error) {
	if s.fetcher, err = startFetcher(s, s.layout.InputTopics()); err != nil {
		return err
	}
	s.fetcher.keepEnds()
	if topics := s.layout.BackfillTopics(); len(topics) > 0 {
		if s.backfills, err = startFetcher(s, topics); err != nil {
			return err
		}
	}
	if s.restorer, err = startRestorer(s.env); err != nil {
		return err
	}
	s.purger, s.backpressure = startPurger(s.env), startBackpressure(s.env)
	s.replays = &replayWatch{slots: make(chan struct{}, replaysAtOnce)}
	s.changes = startChangeWatch(s.env, s.replays)
	s.sources, s.barriers = startSourceWatch(s.env, s.changes), startBarriers(s.env, s.changes)
	startCheckWatch(s.env)
	s.background.Go(func() { keepAuditing(s) })
	s.every(5*time.Second, func(context.Context) {
		if usage, err := s.db.Usage(); err == nil { // a failed DB stops the instance by itself
			s.Metrics.SetUsage(usage)
		}
	})
	return loadGlobals(ctx, s)
}
