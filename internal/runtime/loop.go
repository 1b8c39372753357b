package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/kafka/topics"
	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/serde"
)

// sealTimeout is how long a commit waits for a task, which may be held up by a
// registry or a slow function.
const sealTimeout = 2 * flushTime

// A loop drives the protocol's machine. It turns what happens into events, and carries out
// the actions. It waits for each transaction, while the tasks go on processing.
type loop struct {
	*services
	machine   *protocol.Machine
	group     *group
	committer *committer
	tasks     *taskSet
	states    *taskStates
	cleaner   *cleaner
	pacer     pacer
}

func newLoop(s *services, g *group, c *committer) *loop {
	m := protocol.NewMachine(s.layout)
	tasks := newTaskSet(s, m)
	return &loop{
		services: s, machine: m, group: g, committer: c, tasks: tasks, pacer: pacer{interval: s.CommitInterval},
		states: &taskStates{tasks: tasks, group: g, loads: map[protocol.TaskID]float64{}}, cleaner: &cleaner{env: s.env, owner: &m.Ownership},
	}
}

// run has the instance be in its group until ctx ends or something fails.
func (l *loop) run(ctx context.Context) error {
	if err := l.states.publish(); err != nil {
		return err
	}
	if err := l.group.join(); err != nil {
		return err
	}
	l.Log.Info("started", "instance", l.id)
	l.health.enter("")

	err := l.drive(ctx)
	l.health.enter("stopping")
	err = cmp.Or(context.Cause(l.alive), err) // the loop's own error would be only its echo
	if errors.Is(err, protocol.ErrUncommitted) {
		l.Log.Warn("stopping without a last commit; the next run does that work again")
		err = nil
	}
	l.fail(nil)
	l.tasks.stopAll()
	l.directory.forget()
	l.group.client.Close() // which does not make a static member leave
	if !errors.Is(err, kafka.ErrFenced) && !reloads(cmp.Or(err, context.Cause(ctx))) {
		l.group.leave(l.machine.Assignment.Members)
	}
	l.drops.flush()
	for _, halt := range l.machine.Halts {
		err = cmp.Or(err, error(halt))
	}
	if err == nil && !reloads(context.Cause(ctx)) {
		l.Log.Info("stopped")
	}
	return err
}

func (l *loop) drive(ctx context.Context) error {
	timer, ticker, stop := time.NewTimer(0), time.NewTicker(maintainEvery), ctx.Done()
	defer timer.Stop()
	defer ticker.Stop()
	for {
		ticks := ticker.C
		if !l.machine.Idle() {
			ticks = nil
		}
		var err error
		select {
		case <-l.alive.Done():
			return nil
		case <-stop:
			stop = nil
			l.health.enter("stopping")
			l.machine.Close()
		case r := <-l.group.rebalances:
			l.machine.Rebalance(r)
		case r := <-l.reports:
			err = l.receive(r)
		case now := <-ticks:
			err = cmp.Or(l.states.maintain(now), l.cleaner.clean(now))
		case <-l.changed:
		case <-timer.C:
			if !l.machine.Idle() {
				l.machine.SealTimedOut()
			} else if l.untilDue() <= 0 {
				l.machine.Commit()
			}
		}
		if err != nil {
			return err
		}
		if exited, err := l.act(ctx); exited {
			return err
		}
		timer.Reset(l.untilDue())
	}
}

// untilDue returns the time until a commit should begin, or stop waiting for seals.
func (l *loop) untilDue() time.Duration {
	if l.machine.Idle() {
		now, a := time.Now(), l.tasks.activity()
		a.returning = now.Before(l.pacer.returned) && l.tasks.returning()
		return l.pacer.wait(now, a)
	}
	return time.Until(l.pacer.sealed.Add(sealTimeout))
}

func (l *loop) receive(r report) error {
	switch {
	case r.err == nil:
		l.machine.Sealed(r.task, r.work)
		return nil
	case l.db.Err() != nil:
		return l.db.Err()
	case acl.Refused(r.err):
		return r.err
	case errors.Is(r.err, protocol.ErrOutOfRange):
		l.Log.Warn("starting a task again from its checkpoint", "cause", r.err)
	}
	l.machine.TaskFailed(r.task, r.err)
	return nil
}

// act carries out the machine's actions, and reports whether the instance is to end.
func (l *loop) act(ctx context.Context) (exited bool, err error) {
	for action := range l.machine.Actions() {
		switch a := action.(type) {
		case protocol.Start:
			l.tasks.start(a)
		case protocol.Stop:
			l.tasks.stop(a)
		case protocol.Seal:
			l.tasks.seal(a.Tasks, l.pacer.sealing(time.Now(), l.tasks.activity()))
		case protocol.Transact:
			err = l.transact(a.Transaction)
		case protocol.Purge:
			l.purger.allow(a)
		case protocol.RenewProducer:
			err = l.renewProducer(ctx, a)
		case protocol.Fence:
			l.background.Go(func() { fence(l.env, a.Instances) })
		case protocol.Rebalanced:
			err = l.rebalanced(a.Kind)
		case protocol.Exit:
			return true, l.exit(a)
		}
		if err != nil {
			return true, err
		}
	}
	for id := range l.machine.Halts {
		if l.tasks.halted(id) && l.machine.Halted(id) {
			return l.act(ctx)
		}
	}
	return false, nil
}

func (l *loop) transact(t *protocol.Transaction) error {
	l.tasks.wakeBusy()
	began := time.Now()
	ended, err := l.committer.run(t, l.pacer.sealed)
	if err != nil {
		return err
	}
	if t.Err == nil {
		l.pacer.committed(began, ended)
	}
	l.machine.Ended(t)
	return nil
}

func (l *loop) renewProducer(ctx context.Context, a protocol.RenewProducer) error {
	const what = "a commit to succeed"
	l.health.waiting(what, a.Cause)
	defer l.health.waiting(what, nil)
	if retry.Pause(ctx, l.Log, what, a.Cause, a.Failures) == nil {
		if err := l.committer.renewProducer(ctx); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		l.machine.Close()
	} else {
		l.machine.ProducerRenewed()
	}
	return nil
}

func (l *loop) rebalanced(kind protocol.RebalanceKind) error {
	switch kind {
	case protocol.Assigned:
		if version := l.machine.Assignment.Version; version > l.layout.Version() {
			l.reload(fmt.Errorf("%w: another instance has version %d", topics.ErrReload, version))
		}
		l.states.assigned()
		l.directory.refresh(l.env)
	case protocol.Lost:
		l.directory.forget()
	}
	l.tasks.publish()
	defer l.group.rebalanced.send()
	return l.states.publish()
}

func (l *loop) exit(e protocol.Exit) error {
	if bad := e.Halt; bad != nil && errors.Is(bad, serde.ErrMisconfigured) { // the next record would fail too
		return fmt.Errorf("%w\nNothing from this record on is committed. Fix the cause and start again", bad)
	} else if bad != nil {
		return fmt.Errorf("%w\nNothing from this record on is committed. Fix the cause and start again, or skip the record while no instance runs:\n  %s",
			bad, l.moveCommand(bad.Topic, bad.Partition, bad.Offset+1))
	}
	if e.Err == nil {
		ctx, cancel := context.WithTimeout(l.alive, kafka.CloseTimeout)
		defer cancel()
		if err := l.purger.purge(ctx); err != nil {
			l.Log.Warn("could not purge the repartition topics", "cause", err)
		}
	}
	return e.Err
}
