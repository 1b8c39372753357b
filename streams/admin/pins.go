package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
)

// Pinned is what a weir app has recorded with topology.Topology.WithPins.
type Pinned struct {
	// Pins are empty if the app has none, or has never run.
	Pins map[string]string

	// Positions say how far the app has read each partition, by topic, and so which records
	// a new pin must agree with. They may include a commit that failed.
	Positions map[string]map[int32]int64
}

// Pinned returns an app's pins. It needs Read on the app's meta topic.
func (c *Client) Pinned(ctx context.Context, appID string) (*Pinned, error) {
	ctx = withRetryBudget(ctx)
	p, topic := &Pinned{Positions: map[string]map[int32]int64{}}, meta.Topic(appID)
	exists, err := ask(ctx, func() (bool, error) {
		_, err := kafka.DescribeTopic(ctx, c.conn.client, topic)
		return err == nil, ignoring(err, kafka.ErrNoTopic)
	})
	var contents meta.Contents
	if exists {
		// Manifests are written outside transactions, and one that hangs must not hide them.
		contents, err = c.conn.readMeta(ctx, appID, kgo.ReadUncommitted())
	}
	if err != nil && !errors.Is(err, kafka.ErrNoTopic) {
		return nil, fmt.Errorf("cannot read the manifest of app %q: %w", appID, needs(err, "Read", "topic", topic))
	}
	if contents.Manifest != nil {
		p.Pins = contents.Manifest.Pins
	}
	eachCheckpoint(contents, func(topic string, partition int32, offset int64) {
		if p.Positions[topic] == nil {
			p.Positions[topic] = map[int32]int64{}
		}
		p.Positions[topic][partition] = max(offset, p.Positions[topic][partition])
	})
	return p, nil
}
