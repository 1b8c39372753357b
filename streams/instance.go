package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/topics"
	"github.com/weirstreams/weir/internal/protocol/assign"
	"github.com/weirstreams/weir/internal/runtime/site"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

// An instance is one call of Run. Its loop alone starts tasks, stops them and
// commits their work, one thing at a time, so a rebalance never meets a commit
// half done. The tasks keep processing all the while.
type instance struct {
	// These are shared with the other goroutines.
	*App
	id           string
	log          *slog.Logger
	shares       shares
	db           *state.DB
	client       *kgo.Client
	prober       *kgo.Client // for single fetches
	admin        *kadm.Client
	topics       *topics.Keeper
	meta         *meta.Reader
	metaRead     atomic.Int64 // how far
	fetcher      *fetcher
	follower     *follower
	purger       purger
	repartitions repartitions
	sources      sourceWatch
	barriers     barriers
	keyHeaders   task.KeyHeaders
	globals      task.GlobalCopies
	routes       sync.Map // the task.Destination of each topic that a record has chosen

	shelf    *site.Shelf
	vouchers chan chan voucher

	workers   chan struct{} // a semaphore
	openBytes atomic.Int64  // of all tasks
	owedBytes atomic.Int64
	openLimit atomic.Int64

	// alive ends when the instance must stop at once; its cause says why.
	alive      context.Context
	fail       context.CancelCauseFunc
	background sync.WaitGroup

	nudges     chan struct{} // a task's activity has changed
	reports    chan report
	rebalances chan rebalance
	standings  atomic.Pointer[map[assign.Task]assign.Standing] // for the group's leader

	// These belong to the loop.
	group    *group
	producer *producer
	tasks    map[taskID]*activeTask
	standbys map[taskID]*standby
	steward  steward
	sealed   []report // work that waits for the next transaction
	halts    map[taskID]*RecordError
	pace     pace
	drops    dropLog
	aborts   int // in a row
}

func newInstance(app *App, db *state.DB, client *kgo.Client, keeper *topics.Keeper) *instance {
	c := &app.config
	in := &instance{
		App: app, id: cmp.Or(c.InstanceID, db.Identity()), log: c.Logger, shares: c.shares(),
		db: db, client: client, admin: kadm.NewClient(client), topics: keeper,
		workers: make(chan struct{}, c.Workers),
		nudges:  make(chan struct{}, 1), reports: make(chan report), rebalances: make(chan rebalance),
		tasks: map[taskID]*activeTask{}, standbys: map[taskID]*standby{}, halts: map[taskID]*RecordError{},
		pace: pace{interval: c.CommitInterval}, drops: dropLog{log: c.Logger},
	}
	in.sources.stir, in.barriers.more = make(chan struct{}, 1), make(chan struct{}, 1)
	in.meta = &meta.Reader{Topic: meta.Topic(c.AppID), Client: in.client, Options: c.clientOptions()}
	in.openLimit.Store(in.shares.open)
	in.tally.limited(keeper.Limits)
	in.keyHeaders.Mixed = func(topic, first, second string) {
		in.log.Warn("an input has keys in two encodings; a key that was written in both lies in two partitions, and may count as two rows",
			"topic", topic, "first", first, "second", second)
	}
	return in
}

const (
	// stopTimeout bounds the wait for the last commit, once the app is told to stop.
	stopTimeout = 10 * time.Second

	// partingTimeout bounds each of the requests that only spare others a wait.
	partingTimeout = 2 * time.Second
)

var errStopTimeout = errors.New("the last commit did not end in time")

func (in *instance) run(ctx context.Context) (err error) {
	if in.prober, err = kgo.NewClient(in.readOptions()...); err != nil {
		return err
	}
	defer in.prober.Close()
	in.alive, in.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	defer in.background.Wait()
	defer in.fail(nil)
	in.background.Go(func() { in.limitStop(ctx) })
	defer in.openSite()()

	// The producer comes first. It aborts the transaction that a predecessor left
	// open, which would otherwise hold up our own reads until it timed out.
	if err := in.renewProducer(ctx); in.producer == nil {
		return err
	}
	defer func() { in.producer.close() }()
	if in.fetcher, err = newFetcher(in); err != nil {
		return err
	}
	in.background.Go(in.fetcher.run)
	if in.follower, err = newFollower(in); err != nil {
		return err
	}
	in.background.Go(in.follower.run)
	in.background.Go(in.upkeep)
	in.background.Go(in.watchEnds)
	in.background.Go(in.watchUsage)
	in.background.Go(in.watchReaders)
	in.background.Go(in.watchSources)
	in.background.Go(in.answerBarriers)
	if err := in.loadGlobals(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	if err := in.join(); err != nil {
		return err
	}
	in.log.Info("started", "instance", in.id)
	in.health.enter("")

	err = in.loop(ctx)
	in.health.enter("stopping")
	if cause := context.Cause(in.alive); cause != nil {
		err = cause // the loop's own error is only its echo
	}
	if errors.Is(err, errStopTimeout) {
		in.log.Warn("stopping without a last commit; the next run does that work again")
		err = nil
	}
	in.fail(nil)
	in.stopTasks(func(*activeTask) bool { return true })
	in.stopStandbys(func(taskID) bool { return true })
	in.directory.forget()
	in.group.leave(errors.Is(err, ErrFenced))
	in.drops.flush()
	for _, halt := range in.halts {
		err = cmp.Or(err, error(halt))
	}
	if err == nil {
		in.log.Info("stopped")
	}
	return err
}

// limitStop ends the instance if it is still there long after ctx has ended.
func (in *instance) limitStop(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-in.alive.Done():
	}
	select {
	case <-time.After(stopTimeout):
		in.fail(errStopTimeout)
	case <-in.alive.Done():
	}
}

func (in *instance) loop(ctx context.Context) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	rounds := time.NewTicker(stewardEvery)
	defer rounds.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return in.finish(ctx)
		case <-in.alive.Done():
			return nil
		case r := <-in.rebalances:
			err = cmp.Or(in.rebalance(ctx, r), in.publishStandings())
			close(r.done)
		case now := <-rounds.C:
			err = in.lookAfterShare(now)
		case r := <-in.reports:
			err = in.receive(r)
		case <-in.nudges:
		case <-timer.C:
		}

		wait := in.pace.wait(time.Now(), in.activity())
		if err == nil && wait <= 0 {
			err = in.commit(ctx)
			wait = in.pace.wait(time.Now(), in.activity())
		}
		if err = cmp.Or(err, in.haltError()); err != nil {
			return err
		}
		timer.Reset(wait)
	}
}

// finish commits what has been processed and purges what that has drained.
// Should Kafka be away, the next run does the work again.
func (in *instance) finish(ctx context.Context) error {
	in.health.enter("stopping")
	if err := in.commit(ctx); err != nil || in.aborts > 0 {
		return err
	}
	for _, t := range in.tasks {
		if t.sealing {
			return errStopTimeout
		}
	}
	purging, cancel := context.WithTimeout(in.alive, partingTimeout)
	defer cancel()
	if err := in.purger.purge(purging, in.admin); err != nil {
		in.log.Warn("could not purge the repartition topics", "cause", err)
	}
	return nil
}

// receive takes a task's report.
func (in *instance) receive(r report) error {
	if r.err == nil {
		r.task.sealing = false
		in.sealed = append(in.sealed, r)
		return nil
	}
	if err := in.db.Err(); err != nil {
		return err
	}
	switch bad, ok := errors.AsType[*RecordError](r.err); {
	case errors.Is(r.err, errOutOfRange):
		in.log.Warn("starting a task again from its checkpoint", "cause", r.err)
	case ok && !task.Misplaced(bad) && !acl.Refused(bad) && !r.task.sub.ReadsRepartition(bad.Topic):
		// The task's work is tainted by half a record. It runs again up to that
		// record and commits, so that an operator can skip exactly that one.
		in.halts[r.task.taskID] = bad
	default:
		return r.err
	}
	in.stopTasks(func(t *activeTask) bool { return t == r.task })
	in.startTasks()
	return nil
}

// haltError returns the error of a record, once all before it is committed.
func (in *instance) haltError() error {
	for id, bad := range in.halts {
		if t := in.tasks[id]; t == nil {
			delete(in.halts, id) // its new owner will come to the same record
		} else if t.halted.Load() && !t.dirty.Load() && !t.sealing && len(in.sealed) == 0 {
			return fmt.Errorf("%w\nNothing from this record on is committed. Mend the cause and start again, or skip the record while no instance runs:\n  %s",
				bad, in.moveCommand(bad.Topic, bad.Partition, bad.Offset+1))
		}
	}
	return nil
}

func (in *instance) nudge() { signal(in.nudges) }

// signal wakes the goroutine that waits on a channel with room for one.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
