package streams

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/runtime"
	"github.com/weirstreams/weir/internal/runtime/queryable"
	"github.com/weirstreams/weir/topology"
)

// An App is one instance of a topology on Kafka.
type App struct {
	runtime  *runtime.App
	steps    []StepStatus
	counters *counters
	handle   // for package query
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
	p := (*plan.Graph)(t).Plan(config.AppID)
	p.Retired = slices.Clone(config.RetiredOutputs)
	if err := config.OnFailure.applyTo(p, config.AppID); err != nil {
		return nil, err
	}
	counters, queries := newCounters(p), &queryable.App{ID: config.AppID, Graph: (*plan.Graph)(t)}
	return &App{
		runtime: &runtime.App{Config: config.withDefaults(), Plan: p, Metrics: counters, Queries: queries},
		steps:   stepsOf((*plan.Graph)(t), p, config.AppID), counters: counters, handle: queryable.HandleOf(queries),
	}, nil
}

// Run processes records until ctx ends, commits what it has done, and returns
// nil; if that commit cannot be made in 10 s, the next run does its work again.
// Once it has started it waits out a broker or registry that is unavailable, and it
// rebuilds local stores that turn out to be corrupt. For a full disk, and for
// anything that would make a result wrong it stops with an error that says why:
// see [RecordError], [KeyError], [ErrDataLoss], [ErrIncompatible] and [ErrFenced].
func (a *App) Run(ctx context.Context) error { return a.runtime.Run(ctx) }

// Status returns how the instance stands. Any goroutine may call it at any time,
// and it never waits for Kafka or for a commit.
func (a *App) Status() Status {
	s := Status{AppID: a.runtime.AppID, Time: time.Now(), Steps: slices.Clone(a.steps)}
	for i := range s.Steps {
		s.Steps[i].From = append([]int{}, s.Steps[i].From...)
	}
	a.counters.fill(&s)
	s.fill(a.runtime.Status(s.Time))
	return s
}
