package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"golang.org/x/sync/errgroup"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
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
	Metrics Metrics
	Queries *queryable.App

	health    health
	directory directory
	current   atomic.Pointer[plan.Plan]
}

// NewApp returns one that has the plan of a first run, until it has read its manifest.
func NewApp(config Config, first *plan.Plan, metrics Metrics, queries *queryable.App) *App {
	a := &App{Config: config, Metrics: metrics, Queries: queries}
	a.current.Store(first)
	return a
}

// Plan returns the one that the app has last run.
func (a *App) Plan() *plan.Plan { return a.current.Load() }

// Metrics is told what an app has done. Any goroutine may call it.
type Metrics interface {
	Committed(work []protocol.Sealed, began time.Time, limit func(topic string) int)
	Aborted()
	Dropped(map[task.Drop]task.Tally)
	Loaded(globalTopic string, records int64)
	Repaired(topic string)
	SetPlan(*plan.Plan)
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
	e := &env{App: a, Plan: a.Plan(), memory: newMemory(a.Memory)}
	e.db, err = state.Open(state.Options{Dir: filepath.Join(a.StateDir, a.AppID), Memory: e.memory.stores, Logger: a.Log})
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := e.db.Close(); closeErr != nil && !errors.Is(err, closeErr) {
			err = errors.Join(err, closeErr)
		}
		a.removeStatesBefore(e.successor)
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

	if e.client, err = kafka.NewClient(a.Options()...); err != nil {
		return err
	}
	defer e.client.Close()

	e.id, e.admin = cmp.Or(a.InstanceID, e.db.Identity()), kadm.NewClient(e.client)
	a.health.change(func() { a.health.instance, a.health.stage = e.id, "connecting" })
	if !again { // an app that has started waits out an outage
		err = checkServers(ctx, e)
	}
	if err == nil {
		return runVersions(ctx, e)
	}
	if ctx.Err() != nil {
		return nil // stopped before it began, which is a clean stop
	}
	return err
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
