package runtime

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/kafka/topics"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/task"
)

// The meta topic is read often while a change is under way, as each stage waits for that.
const (
	followEvery       = time.Second
	followEveryChange = 50 * time.Millisecond
)

// changeComplete is logged within the version of the change, or by the next if that is how it ends.
const changeComplete = "the change is complete"

// A stage is what the tasks are told of the change.
type stage struct {
	number  int // that may begin, or 0
	ends    protocol.Offsets
	cutoffs map[task.TopicPartition]task.Cutoff
	waits   string // for what the next one does, other than the tasks
	over    bool
}

// A changeWatch follows the meta topic. It has the instance reload when the manifest gets another
// version, and takes the tasks through the stages of a change. Every instance has one, and they
// need not agree: each goes by what all tasks have committed.
type changeWatch struct {
	*env
	stage atomic.Pointer[stage]

	// These belong to its goroutine.
	own, predecessor meta.Follower
	replays          *replayWatch
	tookOver         bool
	cleaned          int // the last revision of the manifest that it has cleaned up after
	logged           time.Time
}

func startChangeWatch(e *env, replays *replayWatch) *changeWatch {
	w := &changeWatch{env: e, replays: replays, own: e.follower(e.AppID)}
	w.stage.Store(&stage{over: e.Plan.Change.Stages == 0})
	if b := e.topics.Manifest.Building; b != nil {
		w.predecessor = e.follower(plan.GenerationID(plan.BaseID(e.AppID), b.Predecessor))
	}
	e.background.Go(w.run)
	return w
}

func (e *env) follower(id string) meta.Follower {
	return meta.Follower{Reader: meta.Reader{Topic: meta.Topic(id), Client: e.client, Options: e.Options()}}
}

func (w *changeWatch) run() {
	for {
		ctx, cancel := context.WithTimeout(w.alive, 3*requestTimeout)
		err := retry.Kafka(w.poll(ctx))
		cancel()
		pause := followEveryChange
		if w.stage.Load().over || err != nil {
			pause = followEvery
		}
		if err != nil {
			w.followFailed(err)
		}
		if retry.Sleep(w.alive, pause) != nil {
			return
		}
	}
}

func (e *env) followFailed(err error) {
	switch {
	case e.alive.Err() != nil:
	case retry.Transient(err) && !reloads(err): // which the audit meets too, and reports
		e.Log.Debug("could not follow the meta topic", "cause", err)
	default:
		e.interrupt(err)
	}
}

func (w *changeWatch) poll(ctx context.Context) error {
	contents, err := w.own.Follow(ctx)
	if err != nil || contents.Manifest == nil {
		return retry.Later(err) // the audit reports a topic that is gone
	}
	if err := w.checkVersion(contents.Manifest); err != nil {
		return err
	}
	w.replays.follow(w.env, contents.Replay)
	if !w.stage.Load().over {
		return w.advance(ctx, contents.Manifest)
	}
	// A task that runs shows that the group has no member of an earlier version.
	m, running := contents.Manifest, slices.ContainsFunc(w.health.assignment().all(), taskView.current)
	if (len(m.Leftovers) > 0 || m.Predecessor > 0) && !m.Due() && running && w.cleaned != m.Revision {
		if err := w.topics.CleanUp(ctx, m); err != nil {
			return err
		}
		w.cleaned = m.Revision
	}
	return nil
}

func (e *env) checkVersion(m *meta.Manifest) error {
	if m != nil && m.Version != e.Plan.Change.Version {
		return fmt.Errorf("%w: the manifest has version %d", topics.ErrReload, m.Version)
	}
	return nil
}

// advance lets the next stage begin once all tasks have ended one.
func (w *changeWatch) advance(ctx context.Context, m *meta.Manifest) error {
	checkpoints, err := w.own.Checkpoints()
	if err != nil {
		return err
	}
	next, ended := *w.stage.Load(), checkpoints.Stage(w.Plan.Subs, w.topics.Partitions)
	defer w.publish(&next)
	switch {
	case !m.Due() && m.Handover == nil:
		next.over = true
		w.Log.Info(changeComplete, "version", m.Version)
		return nil
	case ended == w.Plan.Change.Stages:
		return w.topics.Complete(ctx)
	case m.Building != nil:
		if checkpoints, next.waits, err = w.followPredecessor(ctx, ended+1 >= w.Plan.Handover); err != nil {
			return err
		}
	}
	if w.Plan.Change.Cut {
		next.cutoffs = w.cutoffs(checkpoints)
	}
	if next.waits == "" && next.number <= ended {
		if next.ends, err = highWatermarks(w.env, w.layout.Awaited()); err == nil {
			next.number = ended + 1
		} else {
			next.ends = w.stage.Load().ends
		}
	}
	return err
}

// followPredecessor returns its checkpoints. If it is time to take over, those are its last
// unless there is something to wait for.
func (w *changeWatch) followPredecessor(ctx context.Context, takeOver bool) (_ *task.Checkpoints, waits string, err error) {
	old, err := w.predecessor.Follow(ctx)
	if err != nil {
		return nil, "", err
	}
	if old.Manifest == nil {
		return nil, "", fmt.Errorf("%w: topic %q has no manifest any more", topics.ErrReload, w.predecessor.Topic)
	}
	if takeOver && !w.tookOver && old.Manifest.Handover != nil {
		err = w.predecessor.Reread(ctx) // which waits for the last of its transactions
	}
	checkpoints, unreadable := w.predecessor.Checkpoints()
	if err != nil || unreadable != nil || !takeOver || w.tookOver {
		return checkpoints, "", cmp.Or(err, unreadable)
	}
	if waits, err = w.topics.TakeOver(ctx, old.Manifest, checkpoints, w.hasUnread); waits != "" || err != nil {
		return checkpoints, waits, err
	}
	if err := w.predecessor.Reread(ctx); err != nil {
		return nil, "", err
	}
	w.tookOver = true
	w.Log.Info("the last generation has stopped, and this one takes over")
	checkpoints, err = w.predecessor.Checkpoints()
	return checkpoints, "", err
}

func (w *changeWatch) hasUnread(ctx context.Context, at task.TopicPartition, from int64) (bool, error) {
	_, pending, err := kafka.Pending(ctx, w.prober, at.Topic, at.Partition, from)
	return pending, err
}

func (w *changeWatch) cutoffs(from *task.Checkpoints) map[task.TopicPartition]task.Cutoff {
	cutoffs := map[task.TopicPartition]task.Cutoff{}
	for id := range w.layout.Tasks() {
		for _, input := range w.layout.Inputs(id) {
			if c := from.Input(id.In(input.Topic)); input.Cut && c != nil {
				cutoffs[id.In(input.Topic)] = c.Cutoff(input.Topic)
			} else if input.Cut {
				cutoffs[id.In(input.Topic)] = task.Cutoff{Instant: task.NoInstant}
			}
		}
	}
	return cutoffs
}

func (w *changeWatch) publish(next *stage) {
	before := w.stage.Swap(next)
	if before.number != next.number || !maps.Equal(before.cutoffs, next.cutoffs) {
		w.health.assignment().wake()
	}
	w.health.change(func() { w.health.changing = w.status(next) })
	if next.over || time.Since(w.logged) < progressEvery && before.waits == next.waits {
		return
	}
	w.logged = time.Now()
	log := w.Log.With("version", w.Plan.Change.Version, "stage", max(next.number, 1), "of", w.Plan.Change.Stages)
	if next.waits != "" {
		log = log.With("waiting for", next.waits)
	}
	var work []string
	for _, p := range w.health.assignment().progress() {
		work = append(work, p.String())
	}
	log.Info("a change is under way", "work", work)
}

func (w *changeWatch) status(s *stage) *ChangeStatus {
	if s.over {
		return nil
	}
	return &ChangeStatus{Stage: max(s.number, 1), Stages: w.Plan.Change.Stages, Waiting: s.waits, Building: w.topics.Manifest.Building != nil}
}

// cut lowers the ends of the user's topics to their cutoffs, beyond which no task will come for now.
func (w *changeWatch) cut(ends protocol.Offsets) {
	for at, cutoff := range w.stage.Load().cutoffs {
		if end, asked := ends[at]; asked {
			ends[at] = min(end, cutoff.Offset)
		}
	}
}

// keepsLatency reports whether a backlog is likely the change's own, for which live input must not wait.
func (w *changeWatch) keepsLatency() bool {
	return !w.stage.Load().over && w.topics.Manifest.Building == nil
}
