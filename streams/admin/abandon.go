package admin

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/plan"
)

// PlanAbandon returns what Reset would delete of one generation of a weir app, which has yet to take
// over and has no running instance. It changes nothing. The generation that serves may be running.
func (c *Client) PlanAbandon(ctx context.Context, appID string, generation int) (*ResetPlan, error) {
	ctx = withRetryBudget(ctx)
	cluster, serving, err := c.openToReset(ctx, appID)
	if err != nil {
		return nil, err
	}
	a, err := identifyApp(ctx, cluster, plan.GenerationID(appID, generation), true)
	if err != nil {
		return nil, err
	}
	switch m := a.meta.Manifest; {
	case generation < 1 || m == nil:
		return nil, fmt.Errorf("app %q has no generation %d; weir describe shows those that it has", appID, generation)
	case m.Building == nil && a.id == serving.id:
		return nil, fmt.Errorf("generation %d of app %q serves, so it cannot be abandoned; to go back to an earlier release, run that with a higher generation", generation, appID)
	case m.Building == nil:
		return nil, fmt.Errorf("generation %d of app %q has handed over, and its successor deletes its topics", generation, appID)
	}
	p := &ResetPlan{AppID: appID, Generation: generation}
	if err := c.planGenerations(ctx, cluster, p, a); err != nil {
		return nil, err
	}
	p.Warnings = []string{} // which are of a start from nothing

	number := a.meta.Manifest.Building.Predecessor
	predecessor, err := cluster.weir(ctx, plan.GenerationID(appID, number))
	if err != nil {
		return nil, err
	}
	if handsOverTo(predecessor.meta.Manifest, generation) {
		p.Resumes = number
		p.Warnings = append(p.Warnings, fmt.Sprintf("Generation %d has begun to hand over, and will serve again. Start any of its instances that have stopped.", number))
	}
	return p, nil
}

func handsOverTo(m *meta.Manifest, generation int) bool {
	return m != nil && m.Handover != nil && m.Handover.Successor == generation
}

// withdrawHandover raises the version, so that an instance which is handing over starts again.
// Of rivals for a revision only the first in the log counts, so it reads what it has written.
func (c *conn) withdrawHandover(ctx context.Context, id string, successor int) error {
	topic := meta.Topic(id)
	return await(ctx, fmt.Sprintf("that topic %q has no handover", topic), func() (bool, error) {
		contents, err := c.readMeta(ctx, id, kgo.ReadUncommitted())
		m := contents.Manifest
		if err != nil || !handsOverTo(m, successor) {
			return err == nil, err
		}
		m.Revision, m.ID, m.Version, m.Handover = m.Revision+1, rand.Text(), m.Version+1, nil
		err = retrying(ctx, func() error { return c.client.ProduceSync(ctx, m.Record(topic)).FirstErr() })
		if err != nil {
			return false, fmt.Errorf("cannot withdraw the handover: %w", needs(err, "Write", "topic", topic))
		}
		return false, nil
	})
}
