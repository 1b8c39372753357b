package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

// strike applies a fault, sees proof that it has struck, and takes it away again.
// It returns what it struck. A fault that cannot be made to strike is an error,
// so none is counted that did not.
func (t *trial) strike(ctx context.Context, f fault) (target string, err error) {
	switch f.kind {
	case scaleOut:
		return t.scaleOut(ctx)
	case deafen:
		return t.deafen(ctx, f)
	case registryAway:
		return t.shutRegistry(ctx, f)
	case compaction:
		return t.compact(ctx)
	}

	in, held, err := t.aim(ctx, f)
	if err != nil {
		return "", err
	}
	defer held.release()
	switch f.kind {
	case killLeader, killGroupCoordinator, killTransactionCoordinator:
		return t.killBroker(ctx, f, held)
	case kill, wipe:
		err = t.crash(ctx, f, in, held)
	case freeze:
		err = t.freeze(ctx, f, in, held)
	case scaleIn:
		err = t.terminate(ctx, in, held)
	case cutConnections:
		err = cut(ctx, f, in, held)
	case dropReply, cutCommitReply:
		held.drop() // the client sends the request again
	case withholdCommitReply:
		err = withhold(ctx, held)
	}
	return in.String(), err
}

func (t *trial) crash(ctx context.Context, f fault, in *instance, held *catch) error {
	if f.kind == wipe {
		// An instance that was started a moment ago may have no disk to lose.
		err := await(ctx, in.String()+" has a state directory", func(context.Context) (bool, error) {
			_, err := os.Stat(t.stateDir(in.slot))
			return true, err
		})
		if err != nil {
			return err
		}
	}
	err := t.kill(in, held, f.delivered)
	if err == nil && f.kind == wipe {
		err = os.RemoveAll(t.stateDir(in.slot))
	}
	if err == nil && f.long {
		err = t.awaitExpelled(ctx, in)
	}
	if err == nil {
		_, err = t.start(in.slot)
	}
	return err
}

// freeze wakes the instance either as soon as it is expelled, when its
// transaction is still alive, or after the others have done its work.
func (t *trial) freeze(ctx context.Context, f fault, in *instance, held *catch) error {
	if err := in.Freeze(); err != nil {
		return err
	}
	if f.delivered {
		held.release()
	}
	err := t.awaitExpelled(ctx, in)
	if err == nil && f.long {
		err = t.awaitTakeover(ctx, in)
	}
	return errors.Join(err, in.Thaw())
}

// deafen makes the worst zombie: one that keeps trying to commit while its tasks
// are another's.
func (t *trial) deafen(ctx context.Context, f fault) (string, error) {
	for _, in := range t.running() {
		if err := t.awaitJoined(ctx, in); err != nil {
			return "", err
		}
	}
	f.at = commitAnswered // which shows that it has tasks to lose
	in, held, err := t.aim(ctx, f)
	if err != nil {
		return "", err
	}
	defer in.proxy.deafen()()
	held.release()
	if err := t.awaitTakeover(ctx, in); err != nil {
		return "", err
	}
	return in.String(), sleep(ctx, f.lasting)
}

func (t *trial) scaleOut(ctx context.Context) (string, error) {
	in, err := t.start(slices.Index(t.slots[:], nil))
	if err != nil {
		return "", err
	}
	return in.String(), t.awaitJoined(ctx, in)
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
	return sleep(ctx, f.lasting)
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
func (t *trial) shutRegistry(ctx context.Context, f fault) (string, error) {
	before := t.registry.refused.Load()
	t.registry.away.Store(true)
	defer t.registry.away.Store(false)
	if err := t.input.evolve(ctx); err != nil {
		return "", err
	}
	err := await(ctx, "an instance needs the registry", func(context.Context) (bool, error) { return t.registry.refused.Load() > before, nil })
	if err == nil {
		err = sleep(ctx, f.lasting)
	}
	return fmt.Sprintf("%d requests", t.registry.refused.Load()-before), err
}
