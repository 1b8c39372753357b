package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

const (
	// sealPatience is how long a commit waits for a task, which may be held up by
	// a registry or a slow function. Its work then goes with a later commit.
	sealPatience = 2 * settleTime

	leastCommit = 256 << 10
)

// commit seals the tasks' work and commits it in one transaction. If that fails
// for a reason that may pass, the tasks start again from what Kafka holds. Once
// ctx has ended they do not, as the instance is stopping.
func (in *instance) commit(ctx context.Context) error {
	if err := in.seal(); err != nil || len(in.sealed) == 0 {
		return err
	}
	sealed := in.sealed
	in.sealed = nil

	began := time.Now()
	err := in.producer.commit(sealed)
	if err == nil {
		in.log.Debug("committed", "tasks", len(sealed), "sealing", began.Sub(in.pace.sealed), "transaction", time.Since(began), "backlog", in.pace.stretch > 0)
		in.tally.committed(sealed, in.pace.sealed, in.batchLimit)
		in.pace.committed(time.Now())
		in.aborts = 0
		in.openLimit.Store(min(in.shares.open, in.openLimit.Load()*9/8))
		return in.confirm(sealed)
	}
	if !retry.Transient(err) {
		return err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		in.openLimit.Store(max(leastCommit, in.openLimit.Load()/2)) // it may have been too large for the network
		err = fmt.Errorf("%w; %s", err, in.producer.timeoutAdvice(sealed))
	}
	in.log.Warn("a commit failed; going on from the last one that Kafka holds", "cause", err)
	return in.startOver(ctx, err)
}

func (in *instance) seal() error {
	now, last := time.Now(), in.pace.sealed
	backlog := in.pace.sealing(now, in.activity())
	defer in.wakeBusyTasks()

	awaited := map[*activeTask]bool{}
	for _, t := range in.tasks {
		if t.dirty.Load() && !t.sealing {
			t.sealing, awaited[t] = true, true
		}
	}
	b := in.newBudget(now, now.Sub(last), backlog, len(awaited))
	for t := range awaited {
		t.sealWith.Store(b)
		signal(t.wake)
	}
	patience := time.NewTimer(sealPatience)
	defer patience.Stop()
	for len(awaited) > 0 {
		select {
		case r := <-in.reports:
			delete(awaited, r.task)
			if err := in.receive(r); err != nil {
				return err
			}
		case <-patience.C:
			return nil
		case <-in.alive.Done():
			return context.Cause(in.alive)
		}
	}
	return nil
}

// wakeBusyTasks is for those that found no room before the others had sealed.
func (in *instance) wakeBusyTasks() {
	for _, t := range in.tasks {
		if t.idleSince.Load() == nil {
			signal(t.wake)
		}
	}
}

// confirm tells the stores what Kafka has committed, and only now: the disk is
// never ahead of the changelog, nor a purge ahead of the checkpoint.
func (in *instance) confirm(sealed []report) error {
	in.health.saving.start()
	defer in.health.saving.stop()
	in.borrow()
	for _, r := range sealed {
		for i, changes := range r.work.Changes {
			last := r.lastChanges[i]
			changes.SetFingerprint(kafka.Fingerprints{r.task.partition: last}.String())
			if err := changes.Commit(last.Offset + 1); err != nil {
				return err
			}
		}
		in.purger.allow(r.task.taskID, r.work.Checkpoint)
		in.dropped(r.work.Dropped)
	}
	in.health.committed(sealed)
	return nil
}

// startOver never asks whether a failed commit took effect. A new producer makes
// Kafka end the transaction one way or the other, and the tasks then read their
// checkpoints and changelogs, as after a crash.
func (in *instance) startOver(ctx context.Context, cause error) error {
	in.stopTasks(func(*activeTask) bool { return true })
	in.routes.Clear() // one of them may be gone
	in.aborts++
	in.tally.aborted()
	in.health.waiting("a commit to succeed", cause)
	defer in.health.waiting("a commit to succeed", nil)
	if retry.Pause(ctx, in.log, "a commit to succeed", cause, in.aborts) != nil {
		return nil // the instance is stopping
	}
	if err := in.renewProducer(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	in.startTasks()
	return nil
}
