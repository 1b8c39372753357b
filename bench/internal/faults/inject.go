package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/weirstreams/weir/bench/internal/kafkaio"
)

// An injector applies faults to an app and to what it runs on.
type injector struct {
	cluster  *cluster
	registry *registry
	input    *input
	app      app
	fleet    *fleet
}

// inject applies a fault, sees proof that it has taken effect, and removes it again.
// It returns its target. A fault that cannot be made to take effect is an error,
// so none is counted that did not.
func (j *injector) inject(ctx context.Context, f fault) (target string, err error) {
	switch f.kind {
	case scaleOut:
		return j.scaleOut(ctx)
	case dropHeartbeats:
		return j.dropHeartbeats(ctx, f)
	case registryUnavailable:
		return j.takeRegistryDown(ctx, f)
	case compaction:
		return j.app.compact(ctx)
	}

	in, paused, err := j.chooseTarget(ctx, f)
	if err != nil {
		return "", err
	}
	defer paused.release()
	switch f.kind {
	case killLeader, killGroupCoordinator, killTransactionCoordinator:
		return j.killBroker(ctx, f, paused)
	case kill, wipe:
		err = j.crash(ctx, f, in, paused)
	case freeze:
		err = j.freeze(ctx, f, in, paused)
	case scaleIn:
		err = j.fleet.terminate(ctx, in, paused)
	case cutConnections:
		err = cut(ctx, f, in, paused)
	case dropReply, cutCommitReply:
		paused.drop() // the client sends the request again
	case withholdCommitReply:
		err = withhold(ctx, paused)
	}
	return in.String(), err
}

// chooseTarget returns the instance that a fault is for and, unless the fault is for any
// time, pauses its commit at the fault's point. The chosen instance may have no
// task to commit for, so after a while any will do.
func (j *injector) chooseTarget(ctx context.Context, f fault) (*instance, *pausedMessage, error) {
	running := j.fleet.running()
	chosen := running[f.choice%len(running)]
	if f.at == anyTime {
		return chosen, nil, nil
	}
	breakpoint := newBreakpoint(f.at)
	chosen.proxy.breakpoint.Store(breakpoint)
	widen, giveUp := time.After(time.Second), time.After(timeout)
	for {
		select {
		case paused := <-breakpoint.paused:
			return running[slices.IndexFunc(running, func(in *instance) bool { return in.proxy == paused.proxy })], paused, nil
		case <-widen:
			for _, in := range running {
				in.proxy.breakpoint.Store(breakpoint)
			}
		case <-giveUp:
			breakpoint.disarm()
			return nil, nil, errors.New("no instance has come to a commit in " + timeout.String())
		case <-ctx.Done():
			breakpoint.disarm()
			return nil, nil, context.Cause(ctx)
		}
	}
}

func (j *injector) crash(ctx context.Context, f fault, in *instance, paused *pausedMessage) error {
	if f.kind == wipe {
		// An instance that was started a moment ago may have no disk to lose.
		err := await(ctx, in.String()+" has a state directory", func(context.Context) (bool, error) {
			_, err := os.Stat(j.fleet.stateDir(in.slot))
			return true, err
		})
		if err != nil {
			return err
		}
	}
	err := j.fleet.kill(in, paused, f.delivered)
	if err == nil && f.kind == wipe {
		err = os.RemoveAll(j.fleet.stateDir(in.slot))
	}
	if err == nil && f.long {
		err = j.app.awaitExpelled(ctx, in)
	}
	if err == nil {
		_, err = j.fleet.start(in.slot)
	}
	return err
}

// freeze wakes the instance either as soon as it is expelled, when its
// transaction is still alive, or after the others have done its work.
func (j *injector) freeze(ctx context.Context, f fault, in *instance, paused *pausedMessage) error {
	if err := in.Freeze(); err != nil {
		return err
	}
	if f.delivered {
		paused.release()
	}
	err := j.app.awaitExpelled(ctx, in)
	if err == nil && f.long {
		err = j.app.awaitTakeover(ctx, in)
	}
	return errors.Join(err, in.Thaw())
}

// dropHeartbeats makes the worst zombie: one that keeps trying to commit while its tasks
// are another's.
func (j *injector) dropHeartbeats(ctx context.Context, f fault) (string, error) {
	for _, in := range j.fleet.running() {
		if err := j.app.awaitJoined(ctx, in); err != nil {
			return "", err
		}
	}
	f.at = commitAnswered // which shows that it has tasks to lose
	in, paused, err := j.chooseTarget(ctx, f)
	if err != nil {
		return "", err
	}
	defer in.proxy.dropHeartbeats()()
	paused.release()
	if err := j.app.awaitTakeover(ctx, in); err != nil {
		return "", err
	}
	return in.String(), kafkaio.Sleep(ctx, f.duration)
}

func (j *injector) scaleOut(ctx context.Context) (string, error) {
	in, err := j.fleet.start(slices.Index(j.fleet.slots[:], nil))
	if err != nil {
		return "", err
	}
	return in.String(), j.app.awaitJoined(ctx, in)
}

func cut(ctx context.Context, f fault, in *instance, paused *pausedMessage) error {
	defer in.proxy.reconnect()
	err := await(ctx, in.String()+" has a connection to cut", func(context.Context) (bool, error) {
		if in.proxy.cut() > 0 {
			return true, nil
		}
		in.proxy.reconnect()
		return false, nil
	})
	paused.drop()
	if err != nil {
		return err
	}
	if f.long {
		f.duration += 3 * time.Second // past the session timeout
	}
	return kafkaio.Sleep(ctx, f.duration)
}

// withhold leaves the instance to give up on a commit that has taken effect.
func withhold(ctx context.Context, paused *pausedMessage) error {
	defer paused.drop()
	select {
	case <-paused.abandoned:
		return nil
	case <-time.After(timeout):
		return fmt.Errorf("the instance still waits for the reply after %v", timeout)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// takeRegistryDown gives the input a new schema too, since instances that have seen
// every schema would not notice.
func (j *injector) takeRegistryDown(ctx context.Context, f fault) (string, error) {
	before := j.registry.refused.Load()
	j.registry.unavailable.Store(true)
	defer j.registry.unavailable.Store(false)
	if err := j.input.evolve(ctx); err != nil {
		return "", err
	}
	err := await(ctx, "an instance needs the registry", func(context.Context) (bool, error) { return j.registry.refused.Load() > before, nil })
	if err == nil {
		err = kafkaio.Sleep(ctx, f.duration)
	}
	return fmt.Sprintf("%d requests", j.registry.refused.Load()-before), err
}

// killBroker does not wait for the node to come back, so the next faults land
// while it recovers.
func (j *injector) killBroker(ctx context.Context, f fault, paused *pausedMessage) (string, error) {
	var node int32
	err := await(ctx, "the node to kill is known", func(ctx context.Context) (_ bool, err error) {
		node, err = j.findNode(ctx, f, paused)
		return node >= 0, err
	})
	if err == nil {
		err = j.cluster.kill(int(node))
	}
	paused.release()
	if err == nil && f.long {
		err = j.app.awaitProgress(ctx)
	}
	return fmt.Sprint("node ", node), errors.Join(err, j.cluster.restartKilled())
}

func (j *injector) findNode(ctx context.Context, f fault, paused *pausedMessage) (int32, error) {
	admin := j.cluster.admin
	switch f.kind {
	case killGroupCoordinator:
		found := admin.FindGroupCoordinators(ctx, j.app.id())[j.app.id()]
		return found.NodeID, found.Err
	case killTransactionCoordinator:
		found := admin.FindTxnCoordinators(ctx, paused.transactionalID)[paused.transactionalID]
		return found.NodeID, found.Err
	}
	topic := j.input.job.Inputs()[0]
	topics, err := admin.ListTopics(ctx, topic)
	return topics[topic].Partitions[int32(f.choice%partitions)].Leader, errors.Join(err, topics.Error())
}
