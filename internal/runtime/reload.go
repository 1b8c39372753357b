package runtime

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/kafka/topics"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

// runVersions runs one instance after another on the same stores. Each has the plan of one version
// of the manifest, and ends when there is another, or when it finds that there must be.
func runVersions(ctx context.Context, base *env) error {
	var trouble topics.Trouble
	var cause error
	changing := false // when the last instance ended
	for ctx.Err() == nil {
		e := &env{App: base.App, id: base.id, memory: base.memory, db: base.db, client: base.client, admin: base.admin, reloaded: cause != nil}
		if err := prepareTopics(ctx, e, trouble); err != nil {
			if ctx.Err() == nil {
				return base.giveUp(e, err, cause != nil)
			}
			break // stopped before it began, which is a clean stop
		}
		if trouble != (topics.Trouble{}) && trouble.Version == e.Plan.Change.Version {
			return cause
		}
		if changing && e.Plan.Change.Stages == 0 {
			e.Log.Info(changeComplete, "version", e.Plan.Change.Version)
		}
		if cause = runInstance(ctx, e); !reloads(cause) {
			return cause
		}
		trouble = troubleOf(cause, e.Plan.Change.Version)
		e.Log.Info("going on under a new plan", "cause", cause)
		e.health.change(func() { e.health.view, changing = nil, e.health.changing != nil })
	}
	if cause != nil && base.InstanceID == "" {
		leaveGroup(base, "") // in which it had kept its place for the next instance
	}
	return nil
}

// giveUp returns what Run does when the next instance has been refused. To be succeeded is a clean stop for one that ran.
func (e *env) giveUp(next *env, refusal error, ran bool) error {
	if ran {
		leaveGroup(next, "") // or the others would wait for it
	}
	retired, succeeded := errors.AsType[*topics.RetiredError](refusal)
	if succeeded {
		e.successor = retired.Successor
	}
	if !succeeded || !ran {
		return refusal
	}
	e.Log.Info("stopped, as another generation has taken over", "generation", retired.Successor)
	return nil
}

// removeStatesBefore deletes the state directories of the generations that one has taken over from.
// One that is still open is deleted by its own instance, when that stops.
func (a *App) removeStatesBefore(generation int) {
	base := plan.BaseID(a.AppID)
	entries, _ := os.ReadDir(a.StateDir) // it was read to open the app's own
	for _, entry := range entries {
		if plan.BaseID(entry.Name()) != base || plan.GenerationOf(entry.Name()) >= generation {
			continue
		}
		dir := filepath.Join(a.StateDir, entry.Name())
		if removed, err := state.Remove(dir); err != nil {
			a.Log.Warn("an earlier generation's state is no longer needed; delete it", "directory", dir, "cause", err)
		} else if removed {
			a.Log.Info("deleted an earlier generation's state", "directory", dir)
		}
	}
}

// reloads reports whether an instance that ends with an error is to be followed by another.
func reloads(err error) bool {
	return errors.Is(err, topics.ErrReload) || troubleOf(err, 0) != topics.Trouble{}
}

func troubleOf(err error, version int) (t topics.Trouble) {
	t.Misplaced, _ = errors.AsType[*task.MisplacedError](err)
	t.Stale, _ = errors.AsType[*plan.StaleError](err)
	if t.Misplaced != nil || t.Stale != nil {
		t.Version = version
	}
	return t
}

// interrupt ends the instance: after a last commit if it is to reload, and otherwise at once.
func (e *env) interrupt(err error) {
	if reloads(err) {
		e.reload(err)
	} else {
		e.fail(err)
	}
}

// A displacedError says that a release must wait for the instances of another.
type displacedError struct{ instances []string }

func (e *displacedError) Error() string {
	return fmt.Sprintf("the instances %q to stop, as their release cannot run beside this one", e.instances)
}

// prepareTopics lets the instance count as ready while it waits for the last release to stop.
// A rolling deployment would otherwise wait for it in turn.
func prepareTopics(ctx context.Context, e *env, trouble topics.Trouble) error {
	o := e.topicOptions()
	o.TransactionalID, o.Repaired, o.Trouble = e.transactionalID(e.id), e.Metrics.Repaired, trouble
	o.RequireWatermarks = func(ctx context.Context, upgraded bool) error { return refuseOldInstances(ctx, e, upgraded) }
	o.RequireAlone = func(ctx context.Context) error { return requireAlone(ctx, e) }
	o.RequireVersions = func(ctx context.Context) error { return awaitOldInstances(ctx, e) }
	e.health.enter("preparing the topics")
	for logged := (time.Time{}); ; {
		err := e.retry(ctx, "the app's topics", func(ctx context.Context) (err error) {
			e.topics, err = topics.Prepare(ctx, o)
			return err
		})
		displaced, waits := errors.AsType[*displacedError](err)
		if !waits {
			e.health.change(func() { e.health.changing = nil })
			if err == nil {
				e.adopt(e.topics)
			}
			return err
		}
		e.health.change(func() { e.health.changing = &ChangeStatus{Waiting: displaced.Error(), Displaced: true} })
		if time.Since(logged) > progressEvery {
			e.Log.Info("waiting", "for", displaced.Error())
			logged = time.Now()
		}
		if err := retry.Sleep(ctx, followEvery/2); err != nil {
			return err
		}
	}
}

func (e *env) adopt(m *topics.Manager) {
	e.Plan = m.Plan
	e.current.Store(m.Plan)
	e.Metrics.SetPlan(m.Plan)
	if m.Manifest.Building == nil {
		e.removeStatesBefore(e.Topics.Generation)
	}
	if stages := m.Plan.Change.Stages; stages > 0 {
		e.health.change(func() {
			e.health.changing = &ChangeStatus{Stage: 1, Stages: stages, Building: m.Manifest.Building != nil}
		})
	}
}

func (e *env) topicOptions() topics.Options {
	o := e.Topics
	o.AppID, o.Log, o.Client, o.ClientOptions, o.Broker = e.AppID, e.Log, e.client, e.Options(), e.Brokers[0]
	o.RequireMemory = func(subs []*task.Sub, partitions map[string]int32) error {
		err := checkMemory(e.Memory, protocol.Layout{Subs: subs, Partitions: partitions})
		if err != nil && e.reloaded { // an app that runs does better to outgrow its budget than to stop
			e.Log.Warn("going on, but the next start will be refused", "cause", err)
			return nil
		}
		return err
	}
	return o
}

// requireAlone gives up the place that the instance has kept in the group, for which the others may be waiting.
func requireAlone(ctx context.Context, e *env) error {
	group, err := kafka.DescribeGroup(ctx, e.client, e.AppID)
	if err != nil {
		return err
	}
	var others []string
	for _, member := range group.Members {
		if id := memberOf(&member).ID; id == e.id {
			leaveGroup(e, "")
		} else {
			others = append(others, id)
		}
	}
	if len(others) > 0 {
		return &displacedError{slices.Sorted(slices.Values(others))}
	}
	return nil
}

// Preview returns what a start would do to the app and the topics that it would create, or the
// error with which it would be refused. It changes nothing.
func (a *App) Preview(ctx context.Context) (_ *plan.Revision, created []string, err error) {
	e := &env{App: &App{Config: a.Config}, Plan: a.Plan()}
	e.health.begin()
	if e.client, err = kafka.NewClient(a.Options()...); err != nil {
		return nil, nil, err
	}
	defer e.client.Close()
	var revision *plan.Revision
	if err = checkServers(ctx, e); err == nil {
		err = e.retry(ctx, "the app's topics", func(ctx context.Context) (err error) {
			revision, created, err = topics.Preview(ctx, e.topicOptions())
			return err
		})
	}
	return revision, created, a.explainRefusal(err)
}
