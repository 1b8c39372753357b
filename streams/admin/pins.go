package admin

import (
	"context"

	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/plan"
)

// Pinned is what a generation of a weir app has recorded with topology.Topology.WithPins.
type Pinned struct {
	// Pins are empty if the app has none, or has never run.
	Pins map[string]string

	// Inherited says that the generation has never run, so the Pins are those of the one that
	// serves. They do not bind it, as it has stored nothing.
	Inherited bool

	// Positions say how far the generation has read each partition, by topic, and so which records
	// a new pin must agree with. They may include a commit that failed.
	Positions map[string]map[int32]int64
}

// Pinned returns the pins of a generation of an app, or for 0 of the one that serves. It needs
// Read on the app's meta topics.
func (c *Client) Pinned(ctx context.Context, appID string, generation int) (p *Pinned, err error) {
	ctx = withRetryBudget(ctx)
	p = &Pinned{Positions: map[string]map[int32]int64{}}
	var contents meta.Contents
	if generation > 0 {
		contents, err = c.conn.readMetaIfAny(ctx, plan.GenerationID(appID, generation))
	}
	if err == nil && contents.Manifest == nil {
		p.Inherited = generation > 0
		contents, err = c.conn.readServing(ctx, appID)
	}
	if err != nil {
		return nil, err
	}
	if contents.Manifest == nil {
		return &Pinned{Positions: p.Positions}, nil
	}
	p.Pins = contents.Manifest.Pins
	if p.Inherited {
		return p, nil
	}
	eachCheckpoint(contents, func(topic string, partition int32, offset int64) {
		if p.Positions[topic] == nil {
			p.Positions[topic] = map[int32]int64{}
		}
		p.Positions[topic][partition] = max(offset, p.Positions[topic][partition])
	})
	return p, nil
}
