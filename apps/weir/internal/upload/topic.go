package upload

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/suggest"
)

const (
	mostBatchBytes = 64 << 20 // within what kgo sends in one request

	// At most this is added to a record that is alone in its batch, and to each header.
	batchOverhead  = 100
	headerOverhead = 10
)

// ValidName matches what Kafka allows as a topic's name.
var ValidName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

// A topic is the one that is there, or the one that will be made.
type topic struct {
	exists     bool
	partitions int32
	compacted  bool
	batchBytes int
}

func (u *upload) inspect(ctx context.Context) error {
	known, err := u.cluster.Inspect(ctx, u.Topic, spec.Source{KeyFormat: u.KeyFormat, Debezium: new(false)})
	switch {
	case errors.Is(err, record.ErrNoTopic):
		known, u.topic = nil, topic{partitions: u.Partitions, compacted: !u.Events, batchBytes: kafka.TopicConfig{}.MaxBatchBytes()}
		err = u.refuseNearName(ctx)
	case err == nil:
		// It does without the settings if they are refused: a principal that may write to a
		// topic often may not describe it, and the broker enforces them anyway.
		config := kafka.DescribeConfigs(ctx, u.cluster.Client, u.Topic)[u.Topic]
		u.topic = topic{exists: true, partitions: int32(len(known.Extent.Ends)), compacted: config.Compacts(), batchBytes: min(config.MaxBatchBytes(), mostBatchBytes)}
		if u.Events && u.topic.compacted {
			err = fmt.Errorf("topic %q is compacted, and would keep only each key's last event; write to another, or leave out --events", u.Topic)
		}
	}
	if err != nil {
		return err
	}
	if err := u.values.choose(u.cluster, &u.Options, known); err != nil {
		return err
	}
	return u.keys.choose(u.cluster, &u.Options, known, u.values.format)
}

func (u *upload) refuseNearName(ctx context.Context) error {
	if u.Create {
		return nil
	}
	others, err := u.cluster.OtherTopics(ctx, u.Topic)
	if err != nil {
		return fmt.Errorf("cannot list the topics: %w", err)
	}
	if nearest, near := suggest.Nearest(u.Topic, others); near {
		return fmt.Errorf("%w %q; did you mean %q? To make the new one, add --create", record.ErrNoTopic, u.Topic, nearest)
	}
	return nil
}

// admit deals with a record that has no key, which a compacted topic cannot take.
func (t *topic) admit(e entry) error {
	switch {
	case e.key != nil:
	case t.exists && t.compacted:
		return errors.New("its key is null, and the topic is compacted; give it a key")
	default:
		t.compacted = false
	}
	return nil
}

func (t *topic) fits(r *kgo.Record) error {
	size := len(r.Key) + len(r.Value) + batchOverhead
	for _, header := range r.Headers {
		size += len(header.Key) + len(header.Value) + headerOverhead
	}
	if size > t.batchBytes {
		return fmt.Errorf("its record takes %d bytes, and the topic's max.message.bytes is %d; shorten it, or give the topic a higher limit", size, t.batchBytes)
	}
	return nil
}

func (u *upload) create(ctx context.Context) (created bool, err error) {
	if u.topic.exists {
		return false, nil
	}
	settings := map[string]*string{"cleanup.policy": new("delete")}
	if u.topic.compacted {
		settings["cleanup.policy"] = new("compact")
	}
	switch _, err := kadm.NewClient(u.cluster.Client).CreateTopic(ctx, u.topic.partitions, -1, settings, u.Topic); {
	case errors.Is(err, kerr.TopicAlreadyExists):
		return false, fmt.Errorf("another client has just made the topic %q, so nothing was written; run this again", u.Topic)
	case err != nil:
		return false, fmt.Errorf("cannot create the topic %q: %w; have an administrator create it", u.Topic, err)
	}
	return true, nil
}
