package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

// propagationTimeout is how long the brokers may take to show a change.
const propagationTimeout = 30 * time.Second

// A remedy is a safe change to a topic's settings.
type remedy struct {
	topic    string
	change   map[string]string
	horizons string // the meta topic that must hear of it first, if any
}

// byHand ends a finding that a change of settings cures, at a cost that the user must weigh.
func (a *audit) byHand(f Finding, topic string, change map[string]string) Finding {
	f.Topics, f.Command = []string{topic}, kafka.AlterCommand(a.broker, topic, change)
	return f
}

func (a *audit) fixable(f Finding, topic string, change map[string]string) Finding {
	f = a.byHand(f, topic, change)
	f.Fixable, f.remedy = true, &remedy{topic: topic, change: change}
	if f.Check == CheckBriefTombstones && a.app.meta.Manifest != nil {
		f.remedy.horizons = meta.Topic(a.app.id)
		f.Advice = "If you run this by hand while no instance has seen the setting, also delete the app's state directories."
	}
	return f
}

// Fix applies a finding that is Fixable, and returns once the cluster shows the
// change. The finding must come from Audit, not from a copy in JSON.
func (c *Client) Fix(ctx context.Context, finding Finding) error {
	r := finding.remedy
	if r == nil {
		return errors.New("the finding has no safe fix, or does not come from Audit; follow its Advice and Command")
	}
	ctx, cancel := context.WithTimeout(withRetryBudget(ctx), propagationTimeout)
	defer cancel()
	if r.horizons != "" {
		// Once the setting is right, nothing else tells the app that its disks may have missed deletions.
		record := meta.Horizon{ID: rand.Text(), Changelog: r.topic}.Record(r.horizons)
		if err := c.client.ProduceSync(ctx, record).FirstErr(); err != nil {
			return fmt.Errorf("cannot tell the app that changelog %q kept its tombstones too briefly: %w", r.topic, needs(err, "Write", "topic", r.horizons))
		}
	}
	err := retrying(ctx, func() error { return kafka.AlterConfig(ctx, c.client, r.topic, r.change) })
	if err != nil {
		return fmt.Errorf("cannot alter topic %q: %w", r.topic, needs(err, "AlterConfigs", "topic", r.topic))
	}
	return await(ctx, fmt.Sprintf("the new settings of topic %q", r.topic), func() (bool, error) {
		now, err := c.readSettings(ctx, r.topic)
		return now.show(r.change) == settings{TopicConfig: r.change}.show(r.change), err
	})
}

// await waits for the brokers to hear of what the controller has done.
func await(ctx context.Context, what string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, propagationTimeout)
	defer cancel()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := retry.Sleep(ctx, 50*time.Millisecond); err != nil {
			return fmt.Errorf("the brokers do not show %s yet: %w; try again", what, err)
		}
	}
}
