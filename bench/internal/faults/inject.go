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

// strike applies a fault, sees proof that it has struck, and takes it away again.
// It returns what it struck. A fault that cannot be made to strike is an error,
// so none is counted that did not.
func (j *injector) strike(ctx context.Context, f fault) (target string, err error) {
	switch f.kind {
	case scaleOut:
		return j.scaleOut(ctx)
	case deafen:
		return j.deafen(ctx, f)
	case registryAway:
		return j.shutRegistry(ctx, f)
	case compaction:
		return j.app.compact(ctx)
	}

	in, held, err := j.aim(ctx, f)
	if err != nil {
		return "", err
	}
	defer held.release()
	switch f.kind {
	case killLeader, killGroupCoordinator, killTransactionCoordinator:
		return j.killBroker(ctx, f, held)
	case kill, wipe:
		err = j.crash(ctx, f, in, held)
	case freeze:
		err = j.freeze(ctx, f, in, held)
	case scaleIn:
		err = j.fleet.terminate(ctx, in, held)
	case cutConnections:
		err = cut(ctx, f, in, held)
	case dropReply, cutCommitReply:
		held.drop() // the client sends the request again
	case withholdCommitReply:
		err = withhold(ctx, held)
	}
	return in.String(), err
}

// aim returns the instance that a fault strikes and, unless the fault is for any
// time, holds its commit at the fault's moment. The chosen instance may have no
// task to commit for, so after a while any will do.
func (j *injector) aim(ctx context.Context, f fault) (*instance, *catch, error) {
	running := j.fleet.running()
	chosen := running[f.choice%len(running)]
	if f.at == anyTime {
		return chosen, nil, nil
	}
	trap := newTrap(f.at)
	chosen.proxy.set(trap)
	widen, giveUp := time.After(time.Second), time.After(patience)
	for {
		select {
		case held := <-trap.caught:
			return running[slices.IndexFunc(running, func(in *instance) bool { return in.proxy == held.proxy })], held, nil
		case <-widen:
			for _, in := range running {
				in.proxy.set(trap)
			}
		case <-giveUp:
			trap.disarm()
			return nil, nil, errors.New("no instance has come to a commit in " + patience.String())
		case <-ctx.Done():
			trap.disarm()
			return nil, nil, context.Cause(ctx)
		}
	}
}

func (j *injector) crash(ctx context.Context, f fault, in *instance, held *catch) error {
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
	err := j.fleet.kill(in, held, f.delivered)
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
func (j *injector) freeze(ctx context.Context, f fault, in *instance, held *catch) error {
	if err := in.Freeze(); err != nil {
		return err
	}
	if f.delivered {
		held.release()
	}
	err := j.app.awaitExpelled(ctx, in)
	if err == nil && f.long {
		err = j.app.awaitTakeover(ctx, in)
	}
	return errors.Join(err, in.Thaw())
}

// deafen makes the worst zombie: one that keeps trying to commit while its tasks
// are another's.
func (j *injector) deafen(ctx context.Context, f fault) (string, error) {
	for _, in := range j.fleet.running() {
		if err := j.app.awaitJoined(ctx, in); err != nil {
			return "", err
		}
	}
	f.at = commitAnswered // which shows that it has tasks to lose
	in, held, err := j.aim(ctx, f)
	if err != nil {
		return "", err
	}
	defer in.proxy.deafen()()
	held.release()
	if err := j.app.awaitTakeover(ctx, in); err != nil {
		return "", err
	}
	return in.String(), kafkaio.Sleep(ctx, f.lasting)
}

func (j *injector) scaleOut(ctx context.Context) (string, error) {
	in, err := j.fleet.start(slices.Index(j.fleet.slots[:], nil))
	if err != nil {
		return "", err
	}
	return in.String(), j.app.awaitJoined(ctx, in)
}

func cut(ctx context.Context, f fault, in *instance, held *catch) error {
	defer in.proxy.mend()
	err := await(ctx, in.String()+" has a connection to cut", func(context.Context) (bool, error) {
		if in.proxy.cut() > 0 {
			return true, nil
		}
		in.proxy.mend()
		return false, nil
	})
	held.drop()
	if err != nil {
		return err
	}
	if f.long {
		f.lasting += 3 * time.Second // past the session timeout
	}
	return kafkaio.Sleep(ctx, f.lasting)
}

// withhold leaves the instance to give up on a commit that has taken effect.
func withhold(ctx context.Context, held *catch) error {
	defer held.drop()
	select {
	case <-held.abandoned:
		return nil
	case <-time.After(patience):
		return fmt.Errorf("the instance still waits for the reply after %v", patience)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// shutRegistry gives the input a new schema too, since instances that have seen
// every schema would not notice.
func (j *injector) shutRegistry(ctx context.Context, f fault) (string, error) {
	before := j.registry.refused.Load()
	j.registry.away.Store(true)
	defer j.registry.away.Store(false)
	if err := j.input.evolve(ctx); err != nil {
		return "", err
	}
	err := await(ctx, "an instance needs the registry", func(context.Context) (bool, error) { return j.registry.refused.Load() > before, nil })
	if err == nil {
		err = kafkaio.Sleep(ctx, f.lasting)
	}
	return fmt.Sprintf("%d requests", j.registry.refused.Load()-before), err
}

// killBroker does not wait for the node to come back, so the next faults land
// while it recovers.
func (j *injector) killBroker(ctx context.Context, f fault, held *catch) (string, error) {
	var node int32
	err := await(ctx, "the node to kill is known", func(ctx context.Context) (_ bool, err error) {
		node, err = j.findNode(ctx, f, held)
		return node >= 0, err
	})
	if err == nil {
		err = j.cluster.kill(int(node))
	}
	held.release()
	if err == nil && f.long {
		err = j.app.awaitProgress(ctx)
	}
	return fmt.Sprint("node ", node), errors.Join(err, j.cluster.revive())
}

func (j *injector) findNode(ctx context.Context, f fault, held *catch) (int32, error) {
	admin := j.cluster.admin
	switch f.kind {
	case killGroupCoordinator:
		found := admin.FindGroupCoordinators(ctx, j.app.id())[j.app.id()]
		return found.NodeID, found.Err
	case killTransactionCoordinator:
		found := admin.FindTxnCoordinators(ctx, held.transactionalID)[held.transactionalID]
		return found.NodeID, found.Err
	}
	topic := j.input.job.Inputs()[0]
	topics, err := admin.ListTopics(ctx, topic)
	return topics[topic].Partitions[int32(f.choice%partitions)].Leader, errors.Join(err, topics.Error())
}
