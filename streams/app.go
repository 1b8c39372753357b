package streams

import (
	"context"
	"errors"
	"time"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/runtime"
	"github.com/weirstreams/weir/internal/runtime/queryable"
	"github.com/weirstreams/weir/topology"
)

// An App is one instance of a topology on Kafka.
type App struct {
	runtime    *runtime.App
	generation int
	counters   *counters
	handle     // for package query
}

type handle = queryable.Handle

// New checks the settings and reports all that is wrong with them. It touches
// neither the network nor the disk.
func New(t *topology.Topology, config Config) (*App, error) {
	if t == nil {
		return nil, errors.New("the topology is nil; check the error from Build")
	}
	if err := config.validate(); err != nil {
		return nil, err
	}
	settings := config.withDefaults((*plan.Graph)(t))
	p := settings.Topics.Graph.Plan(settings.AppID)
	if err := settings.Topics.Configure(p); err != nil {
		return nil, err
	}
	counters, queries := newCounters(p), &queryable.App{ID: settings.AppID, Graph: (*plan.Graph)(t)}
	return &App{runtime: runtime.NewApp(settings, p, counters, queries), generation: max(1, config.Generation), counters: counters, handle: queryable.HandleOf(queries)}, nil
}

// Run processes records until ctx ends, commits what it has done, and returns
// nil; if that commit cannot be made in 10 s, the next run does its work again.
// It also returns nil when a later [Config.Generation] has taken over.
// Once it has started it waits out a broker or registry that is unavailable, and it
// rebuilds local stores that turn out to be corrupt. For a full disk, and for
// anything that would make a result wrong it stops with an error that says why:
// see [RecordError], [KeyError], [ErrDataLoss], [ErrIncompatible] and [ErrFenced].
func (a *App) Run(ctx context.Context) error { return a.runtime.Run(ctx) }

// Status returns how the instance stands. Any goroutine may call it at any time,
// and it never waits for Kafka or for a commit.
func (a *App) Status() Status {
	s := Status{AppID: plan.BaseID(a.runtime.AppID), Generation: a.generation, Time: time.Now(), Steps: stepsOf(a.runtime.Plan(), a.runtime.AppID)}
	a.counters.fill(&s)
	s.fill(a.runtime.Status(s.Time))
	return s
}
