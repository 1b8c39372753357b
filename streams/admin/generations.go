package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/plan"
)

// Each generation of a weir app is an app of its own, under a plan.GenerationID. The first one's
// meta topic stays for good, and the handovers that are done lead from it to the one that serves.

// generationOf returns the number of the generation that goes by an id.
func generationOf(id string) int {
	number, _ := strconv.Atoi(strings.TrimPrefix(id, plan.BaseID(id)+".g"))
	if plan.BaseID(id) == id {
		return 1
	}
	return number
}

// successorOf returns the id of the generation that has taken over from another, or "".
func successorOf(id string, m *meta.Manifest) string {
	if m == nil || m.Handover == nil || !m.Handover.Done || m.Handover.Successor <= generationOf(id) {
		return ""
	}
	return plan.GenerationID(plan.BaseID(id), m.Handover.Successor)
}

// identifyServing returns the generation that serves, unless the id is that of a later one itself.
func identifyServing(ctx context.Context, c *cluster, id string) (*app, error) {
	serving := id
	for next := id; next != "" && plan.BaseID(id) == id; {
		a, err := c.weir(ctx, next)
		if err != nil {
			return nil, err
		}
		serving, next = next, successorOf(next, a.meta.Manifest)
	}
	a, err := identifyApp(ctx, c, serving, serving != id)
	if err == nil {
		a.name = id
	}
	return a, err
}

// weir returns an app with only what its manifest says, if it has one that the principal can see.
func (c *cluster) weir(ctx context.Context, id string) (*app, error) {
	if a, known := c.weirs[id]; known {
		return a, nil
	}
	a := &app{id: id, roles: map[string]Role{}}
	own, err := c.hasMeta(ctx, id)
	if own {
		err = readManifest(ctx, c, a)
	}
	if err == nil {
		c.weirs[id] = a
	}
	return a, err
}

// generations returns the ids of those that have a meta topic or that a handover names, the first first.
func (c *cluster) generations(ctx context.Context, appID string) ([]string, error) {
	ids := []string{appID}
	for topic := range c.topics {
		id, isMeta := strings.CutSuffix(topic, meta.Topic(""))
		if !isMeta || id == appID || plan.BaseID(id) != appID {
			continue
		}
		if own, err := c.hasMeta(ctx, id); err != nil {
			return nil, err
		} else if own {
			ids = append(ids, id)
		}
	}
	for _, id := range ids {
		a, err := c.weir(ctx, id)
		if err != nil {
			return nil, err
		}
		if m := a.meta.Manifest; m != nil && m.Handover != nil {
			ids = append(ids, plan.GenerationID(appID, m.Handover.Successor))
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return generationOf(a) - generationOf(b) })
	return slices.Compact(ids), nil
}

// building returns the generations after an app's that have yet to take over.
func (c *cluster) building(ctx context.Context, a *app) (later []*app, err error) {
	if a.meta.Manifest == nil {
		return nil, nil
	}
	ids, err := c.generations(ctx, plan.BaseID(a.id))
	for _, id := range ids {
		other, err := c.weir(ctx, id)
		if err != nil {
			return nil, err
		}
		if m := other.meta.Manifest; m != nil && m.Building != nil && id != a.id {
			later = append(later, other)
		}
	}
	return later, err
}

// readMetaIfAny returns empty contents if an id has no meta topic.
func (c *conn) readMetaIfAny(ctx context.Context, id string) (contents meta.Contents, err error) {
	topic := meta.Topic(id)
	absent, err := c.absent(ctx, topic)
	if err == nil && !absent {
		// Manifests are written outside transactions, and one that hangs must not hide them.
		contents, err = c.readMeta(ctx, id, kgo.ReadUncommitted())
	}
	if err != nil && !errors.Is(err, kafka.ErrNoTopic) {
		return contents, fmt.Errorf("cannot read the manifest of app %q: %w", id, needs(err, "Read", "topic", topic))
	}
	return contents, nil
}

// readServing is for a call that has no need of the cluster's lists.
func (c *conn) readServing(ctx context.Context, id string) (contents meta.Contents, err error) {
	for id != "" && err == nil {
		contents, err = c.readMetaIfAny(ctx, id)
		id = successorOf(id, contents.Manifest)
	}
	return contents, err
}
