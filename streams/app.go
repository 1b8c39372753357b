package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/kafka/topics"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/runtime/heaplimit"
	"github.com/weirstreams/weir/internal/runtime/site"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/state"
	"github.com/weirstreams/weir/topology"
)

// An App is one instance of a topology on Kafka.
type App struct {
	config Config
	plan   *task.Plan

	steps  []StepStatus
	tally  *tally
	health *health

	directory directory
	door      // for package query
}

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
	return &App{
		config: config.withDefaults(), plan: p,
		steps: stepsOf((*plan.Graph)(t), p, config.AppID), tally: newTally(p), health: newHealth(),
		door: site.DoorTo(&site.App{ID: config.AppID, Graph: (*plan.Graph)(t)}),
	}, nil
}

// Run processes records until ctx ends, commits what it has done, and returns
// nil; if that commit cannot be made in 10 s, the next run does its work again.
// Once it has started it waits out a broker or registry that is away, and it
// rebuilds local stores that turn out to be corrupt. For a full disk, and for
// anything that would make a result wrong it stops with an error that says why:
// see [RecordError], [KeyError], [ErrDataLoss], [ErrIncompatible] and [ErrFenced].
func (a *App) Run(ctx context.Context) error {
	err := a.runAndRebuild(ctx)
	a.health.end(err)
	return err
}

func (a *App) runAndRebuild(ctx context.Context) error {
	c := &a.config
	defer heaplimit.Hold(c.Memory)()
	var rebuilds []time.Time
	for {
		err := a.runOnStores(ctx, len(rebuilds) > 0)
		if !errors.Is(err, state.ErrCorrupt) || errors.Is(err, ErrFenced) {
			return c.explainRefusal(err)
		}
		if ctx.Err() != nil {
			c.Logger.Warn("the next run will rebuild the local stores", "cause", err)
			return nil
		}
		rebuilds = slices.DeleteFunc(rebuilds, func(at time.Time) bool { return time.Since(at) > 24*time.Hour })
		if len(rebuilds) == rebuildsPerDay {
			return fmt.Errorf("%w; they were rebuilt %d times within a day, so the disk is likely failing; nothing is lost, so move StateDir to another and start again",
				err, rebuildsPerDay)
		}
		rebuilds = append(rebuilds, time.Now())
		c.Logger.Warn("starting again from the last commit, without the local stores", "cause", err)
	}
}

const rebuildsPerDay = 3

// runOnStores runs an instance until ctx ends or the stores fail.
func (a *App) runOnStores(ctx context.Context, again bool) (err error) {
	c := &a.config
	a.health.begin()
	db, err := state.Open(state.Options{Dir: filepath.Join(c.StateDir, c.AppID), Memory: c.shares().stores, Logger: c.Logger})
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := db.Close(); closeErr != nil && !errors.Is(err, closeErr) {
			err = errors.Join(err, closeErr)
		}
	}()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-db.Failed():
			cancel()
		case <-ctx.Done():
		}
	}()

	client, err := kgo.NewClient(c.clientOptions()...)
	if err != nil {
		return err
	}
	defer client.Close()

	a.health.change(func() { a.health.instance, a.health.stage = cmp.Or(c.InstanceID, db.Identity()), "connecting" })
	if !again { // an app that has started waits out what is away
		err = a.reach(ctx, client)
	}
	var keeper *topics.Keeper
	if err == nil {
		keeper, err = a.prepare(ctx, client, cmp.Or(c.InstanceID, db.Identity()))
	}
	if err == nil {
		return newInstance(a, db, client, keeper).run(ctx)
	}
	if ctx.Err() != nil {
		return nil // stopped before it began, which is a clean stop
	}
	return err
}

func (a *App) prepare(ctx context.Context, client *kgo.Client, instance string) (keeper *topics.Keeper, err error) {
	c := &a.config
	options := topics.Options{
		AppID: c.AppID, Plan: a.plan, Defaults: c.TopicConfig, ReplicationFactor: int16(cmp.Or(c.ReplicationFactor, -1)),
		CreateOutputs: c.Manage == AllTopics, HandsOff: c.Manage == NoTopics, TransactionalID: a.transactionalID(instance),
		Client: client, ClientOptions: c.clientOptions(), Broker: c.Brokers[0], Log: c.Logger, Repaired: a.tally.repaired,
	}
	if a.plan.GoesByTime() {
		options.RequireWatermarks = func(ctx context.Context, upgraded bool) error {
			return a.refuseOldInstances(ctx, client, instance, upgraded)
		}
	}
	a.health.enter("preparing the topics")
	err = a.persist(ctx, "the app's topics", func(ctx context.Context) (err error) {
		keeper, err = topics.Prepare(ctx, options)
		return err
	})
	return keeper, err
}

// reach makes sure that the brokers and the serdes' services are there, as at
// the start a wrong address is likelier than an outage.
func (a *App) reach(ctx context.Context, client *kgo.Client) error {
	c := &a.config
	ctx, cancel := context.WithTimeout(ctx, c.StartTimeout)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return a.persist(ctx, "Kafka", func(ctx context.Context) error { return kafka.Ping(ctx, client) })
	})
	group.Go(func() error {
		for _, check := range a.plan.Checks {
			err := a.persist(ctx, "the serde for "+check.What, func(ctx context.Context) error {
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
