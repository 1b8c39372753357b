package topics

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/plan"
)

// Step "eu-totals" of app "shop" and step "totals" of app "shop-eu" have topics of
// the same names, and ACLs may hide each app's manifest from the other. So the topic
// itself says whose it is. An app that finds it empty writes a claim to partition 0,
// and the first claim in the log counts. Only then does the topic enter the manifest.
//
// A claim changes nothing for the topic's readers. In a repartition topic it is aborted.
// In a changelog, where the cleaner would take that at once, it is a tombstone for no row.

// claimHeader holds the AppID.
const claimHeader = "weir.claim"

// A usage is what has been done with a changelog or a repartition topic.
type usage struct {
	claimant string // the first
	written  bool   // it has held more than claims
}

// A claimer makes sure that the steps' topics are the app's.
type claimer struct {
	*inventory
	manifest *manifestStore
}

// unclaimed lists the steps' topics that exist, and that the manifest does not know to be the app's.
func (c claimer) unclaimed(found map[string]kafka.Topic) []string {
	return slices.DeleteFunc(c.named(role.ofStep), func(topic string) bool {
		return found[topic].Partitions == 0 || c.manifest.current.Topics[topic].Claimed
	})
}

// checkOwners refuses topics that are another's, and returns those that are nobody's.
func (c claimer) checkOwners(ctx context.Context, topics []string) (free []string, err error) {
	usages, err := readUsages(ctx, &c.Options, topics)
	if err != nil {
		return nil, err
	}
	var taken []error
	for _, topic := range topics {
		switch u := usages[topic]; {
		case u.claimant == c.AppID:
		case u.claimant != "":
			taken = append(taken, fmt.Errorf("%s %q belongs to app %q", c.roles[topic], topic, u.claimant))
		case !u.written:
			free = append(free, topic)
		case !c.manifest.has(topic):
			taken = append(taken, fmt.Errorf("%s %q has been written to by another app", c.roles[topic], topic))
		}
	}
	if len(taken) > 0 {
		// Another instance may have claimed the topic since the manifest was read, and purged its claim.
		if err := c.manifest.checkRevision(ctx); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("%w:\n%w\nA step's topics are named after the AppID and the step, so give the step another name, or the app another AppID",
			plan.ErrIncompatible, errors.Join(taken...))
	}
	return free, nil
}

// claim returns once some topics are known to be the app's.
func (c claimer) claim(ctx context.Context, topics []string) error {
	free, err := c.checkOwners(ctx, topics)
	if err != nil || len(free) == 0 {
		return err
	}
	if err := c.writeClaims(ctx, free); err != nil {
		return retry.Transaction(fmt.Errorf("cannot claim the app's topics: %w", err))
	}
	free, err = c.checkOwners(ctx, free)
	if len(free) > 0 {
		return retry.Later(fmt.Errorf("topic %q does not show the app's claim yet", free[0]))
	}
	return err
}

func (c claimer) writeClaims(ctx context.Context, topics []string) error {
	claims := map[role][]*kgo.Record{}
	for _, topic := range topics {
		// Under a key of its own, so that compaction cannot change which is first.
		claim := &kgo.Record{Topic: topic, Key: []byte("claim/" + rand.Text()), Headers: []kgo.RecordHeader{{Key: claimHeader, Value: []byte(c.AppID)}}}
		claims[c.roles[topic]] = append(claims[c.roles[topic]], claim)
	}
	err := c.Client.ProduceSync(ctx, claims[changelog]...).FirstErr()
	if err != nil || len(claims[repartition]) == 0 {
		return err
	}
	return c.writeAborted(ctx, claims[repartition])
}

func (c claimer) writeAborted(ctx context.Context, records []*kgo.Record) error {
	producer, err := kafka.NewProducer(ctx, c.Client, c.TransactionalID, c.ClientOptions)
	if err != nil {
		return err
	}
	defer producer.Close()
	if err := producer.Begin(); err != nil {
		return err
	}
	for _, r := range records {
		producer.Produce(ctx, r)
	}
	return errors.Join(producer.Flush(ctx), producer.Abort(ctx))
}

func readUsages(ctx context.Context, o *Options, topics []string) (map[string]usage, error) {
	if len(topics) == 0 {
		return nil, nil
	}
	ends, err := kafka.ListOffsets(ctx, o.Client, kafka.HighWatermark, topics...)
	if err != nil {
		return nil, err
	}
	starts, err := kafka.ListOffsets(ctx, o.Client, kafka.LogStart, topics...)
	if err != nil {
		return nil, err
	}
	usages := map[string]usage{}
	for _, topic := range topics {
		var u usage
		switch end := ends[topic][0]; {
		case starts[topic][0] > 0:
			u.written = true
		case end > 0:
			if u, err = readClaims(ctx, o, topic, end); err != nil {
				return nil, retry.Kafka(fmt.Errorf("cannot tell whose topic %q is: %w", topic, acl.Denied(err, acl.Topic(topic, acl.Read))))
			}
		}
		for partition, end := range ends[topic] {
			u.written = u.written || partition > 0 && end > 0
		}
		usages[topic] = u
	}
	return usages, nil
}

// readClaims reads a topic's first partition for as long as it holds only claims.
func readClaims(ctx context.Context, o *Options, topic string, end int64) (u usage, err error) {
	options := append(slices.Clip(o.ClientOptions), kgo.FetchIsolationLevel(kgo.ReadUncommitted()))
	claims, next := kafka.PartitionRange(topic, 0, 0, end), int64(0)
	claims.Markers = true
	err = kafka.ReadRange(ctx, options, claims, func(records []*kgo.Record) error {
		for _, r := range records {
			i := slices.IndexFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == claimHeader })
			// A hole is the cleaner's work. A marker may be all that a failed claim has left.
			if r.Offset != next || i < 0 && !r.Attrs.IsControl() {
				u.written = true
				return kafka.ErrStop
			}
			next++
			if i >= 0 {
				u.claimant = cmp.Or(u.claimant, string(r.Headers[i].Value))
			}
		}
		return nil
	})
	return u, err
}
