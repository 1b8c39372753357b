package jobs

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

// probesPerUpdate is how often a probe's user changes just before it.
const probesPerUpdate = 5

// Probe sends one more click of a join, dated now, and returns the time from its sending
// until its visit is in the committed output. The click becomes part of the input, so
// Verify checks its visit. It needs all of the input loaded, and one call of Verify before.
//
// In a rekeyed join some clicks follow a change of their user as soon as Kafka has that,
// and must meet it. Join has no such changes, since Kafka Streams does not promise this.
func (j *Job) Probe(ctx context.Context) (time.Duration, error) {
	visits, ok := j.checker.(*visitChecker)
	if !ok || j.loaded < j.Len() || !j.client.Begun() {
		return 0, fmt.Errorf("job %s cannot be probed; give a join, and call LoadAll and Verify first", j.cfg.Spec.Kind)
	}
	random := rand.New(rand.NewPCG(j.cfg.Spec.Seed, uint64(j.Len())))
	click := event{user: random.Int32N(int32(j.cfg.Spec.Keys))}
	click.revision = j.revisionOf(click.user)
	if j.cfg.Spec.Kind.rekeyed() && random.IntN(probesPerUpdate) == 0 {
		click.revision++
		if _, err := j.sendNow(ctx, event{user: click.user, revision: click.revision, isRow: true}); err != nil {
			return 0, err
		}
	}
	sent, err := j.sendNow(ctx, click)
	for err == nil && !visits.seen[j.Len()-1] {
		err = j.client.Poll(ctx)
	}
	if err != nil {
		return 0, cmp.Or(context.Cause(ctx), err)
	}
	return time.Since(sent), nil
}

func (j *Job) revisionOf(user int32) int32 {
	i := len(j.events) - 1
	for j.events[i].user != user {
		i--
	}
	return j.events[i].revision
}

// sendNow gives the event a millisecond of its own, and returns when it was sent.
func (j *Job) sendNow(ctx context.Context, ev event) (time.Time, error) {
	time.Sleep(time.Until(time.UnixMilli(j.events[j.Len()-1].time + 1)))
	sent := time.Now()
	ev.time = sent.UnixMilli()
	j.events = append(j.events, ev)
	return sent, j.Load(ctx, 1)
}
