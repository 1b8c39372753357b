package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/kafka/topics"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/runtime/heaplimit"
	"github.com/weirstreams/weir/internal/runtime/queryable"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/state"
)

// An App is what lasts from one run to the next.
type App struct {
	Config
	Plan    *plan.Plan
	Metrics Metrics
	Queries *queryable.App

	health    health
	directory directory
}

// Metrics is told what an app has done. Any goroutine may call it.
type Metrics interface {
	Committed(work []protocol.Sealed, began time.Time, limit func(topic string) int)
	Aborted()
	Dropped(map[task.Drop]task.Tally)
	Loaded(globalTopic string, records int64)
	Repaired(topic string)
	SetLimits(byTopic map[string]int)
	SetUsage(state.Usage)
}

// Status returns how the instance stands, and never waits.
func (a *App) Status(now time.Time) Status {
	s := a.health.status(now)
	s.Members = a.directory.list()
	return s
}

const rebuildsPerDay = 3

// Run runs an instance until ctx ends, and another if the stores turn out to be corrupt.
func (a *App) Run(ctx context.Context) (err error) {
	defer func() { a.health.end(err) }()
	defer heaplimit.Hold(a.Memory)()
	var rebuilds []time.Time
	for {
		err := a.runOnStores(ctx, len(rebuilds) > 0)
		if !errors.Is(err, state.ErrCorrupt) || errors.Is(err, kafka.ErrFenced) {
			return a.explainRefusal(err)
		}
		if ctx.Err() != nil {
			a.Log.Warn("the next run will rebuild the local stores", "cause", err)
			return nil
		}
		rebuilds = slices.DeleteFunc(rebuilds, func(at time.Time) bool { return time.Since(at) > 24*time.Hour })
		if len(rebuilds) == rebuildsPerDay {
			return fmt.Errorf("%w; they were rebuilt %d times within a day, so the disk is likely failing; nothing is lost, so move StateDir to another and start again",
				err, rebuildsPerDay)
		}
		rebuilds = append(rebuilds, time.Now())
		a.Log.Warn("starting again from the last commit, without the local stores", "cause", err)
	}
}

// runOnStores runs an instance until ctx ends or the stores fail.
func (a *App) runOnStores(ctx context.Context, again bool) (err error) {
	a.health.begin()
	e := &env{App: a, memory: newMemory(a.Memory)}
	e.db, err = state.Open(state.Options{Dir: filepath.Join(a.StateDir, a.AppID), Memory: e.memory.stores, Logger: a.Log})
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := e.db.Close(); closeErr != nil && !errors.Is(err, closeErr) {
			err = errors.Join(err, closeErr)
		}
	}()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-e.db.Failed():
			cancel()
		case <-ctx.Done():
		}
	}()

	if e.client, err = kgo.NewClient(a.Options()...); err != nil {
		return err
	}
	defer e.client.Close()

	e.id, e.admin = cmp.Or(a.InstanceID, e.db.Identity()), kadm.NewClient(e.client)
	a.health.change(func() { a.health.instance, a.health.stage = e.id, "connecting" })
	if !again { // an app that has started waits out an outage
		err = checkServers(ctx, e)
	}
	if err == nil {
		err = prepareTopics(ctx, e)
	}
	if err == nil {
		return runInstance(ctx, e)
	}
	if ctx.Err() != nil {
		return nil // stopped before it began, which is a clean stop
	}
	return err
}

func prepareTopics(ctx context.Context, e *env) error {
	o := e.Topics
	o.AppID, o.Plan, o.TransactionalID, o.Log, o.Repaired = e.AppID, e.Plan, e.transactionalID(e.id), e.Log, e.Metrics.Repaired
	o.Client, o.ClientOptions, o.Broker = e.client, e.Options(), e.Brokers[0]
	if e.Plan.GoesByTime() {
		o.RequireWatermarks = func(ctx context.Context, upgraded bool) error { return refuseOldInstances(ctx, e, upgraded) }
	}
	e.health.enter("preparing the topics")
	return e.retry(ctx, "the app's topics", func(ctx context.Context) (err error) {
		e.topics, err = topics.Prepare(ctx, o)
		return err
	})
}

// checkServers makes sure that the brokers and the serdes' registries are there, as at
// the start a wrong address is likelier than an outage.
func checkServers(ctx context.Context, e *env) error {
	ctx, cancel := context.WithTimeout(ctx, e.StartTimeout)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return e.retry(ctx, "Kafka", func(ctx context.Context) error { return kafka.Ping(ctx, e.client) })
	})
	group.Go(func() error {
		for _, check := range e.Plan.Checks {
			err := e.retry(ctx, "the serde for "+check.What, func(ctx context.Context) error {
				err := check.Check(ctx)
				if errors.Is(err, serde.ErrUnavailable) {
					return retry.Later(err)
				}
				return err
			})
			if err != nil {
				return fmt.Errorf("the serde for %s: %w", check.What, err)
			}
		}
		return nil
	})
	return group.Wait()
}
