package topics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// A Trouble is what has ended a run of some version, and a revision can put right.
type Trouble struct {
	Version   int
	Misplaced *task.MisplacedError
	Stale     *plan.StaleError
}

// A survey gathers the facts for a revision of the manifest, and changes nothing.
type survey struct {
	*manifestStore
	found       map[string]kafka.Topic
	checkpoints *task.Checkpoints
	predecessor *generation // nil unless this start is a new generation's first

	starts   kafka.Offsets // of the inputs' logs
	settings map[string]kafka.DescribedConfig
	before   plan.Manifest
}

func (s *survey) revise(ctx context.Context) (*plan.Revision, error) {
	facts := plan.Facts{
		Partitions: map[string]int32{}, Before: map[string]int32{}, Placed: s.checkpoints.Placed, Existing: s.Existing, Retired: s.Retired,
	}
	for topic, d := range s.found {
		facts.Partitions[topic] = d.Partitions
	}
	for topic, record := range s.current.Topics {
		facts.Before[topic] = record.Partitions
	}
	if s.Trouble.Version == s.current.Version {
		facts.Misplaced, facts.Stale = s.Trouble.Misplaced, s.Trouble.Stale
	}
	err := s.describeInputs(ctx)
	if err == nil {
		facts.Expired, err = s.inherit()
	}
	if err == nil {
		err = s.sample(ctx)
	}
	if err == nil {
		facts.Occupied, err = s.occupied(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s.Graph.Revise(s.AppID, &s.before, facts)
}

func (s *survey) sources() []plan.SourceTopic {
	return slices.DeleteFunc(s.Graph.Sources(), func(source plan.SourceTopic) bool { return s.found[source.Name].Partitions == 0 })
}

// describeInputs does without the settings that the app may not read.
func (s *survey) describeInputs(ctx context.Context) (err error) {
	var all, stateful []string
	for _, source := range s.sources() {
		all = append(all, source.Name)
		if source.Stateful {
			stateful = append(stateful, source.Name)
		}
	}
	if len(all) > 0 {
		s.starts, err = kafka.ListOffsets(ctx, s.Client, kafka.LogStart, all...)
	}
	if len(stateful) > 0 && err == nil {
		s.settings = kafka.DescribeConfigs(ctx, s.Client, stateful...)
	}
	for _, described := range s.settings {
		if described.Err != nil && !acl.Refused(described.Err) {
			err = described.Err
		}
	}
	return err
}

// expired lists the inputs that have lost records since a manifest first had them. Compaction
// alone leaves all that a table needs.
func (s *survey) expired(since *meta.Manifest) (topics []string) {
	for topic, partitions := range s.starts {
		record, read := since.Topics[topic]
		lost := read && !record.Is(s.found[topic].ID)
		for partition, start := range partitions {
			lost = lost || read && start > max(record.Earliest[partition], record.Starts[partition]) && s.settings[topic].TopicConfig[kafka.CleanupPolicy] != "compact"
		}
		if lost {
			topics = append(topics, topic)
		}
	}
	return topics
}

// tombstones returns how long each input of a table keeps a deletion.
func (s *survey) tombstones() map[string]time.Duration {
	kept := map[string]time.Duration{}
	for _, source := range s.sources() {
		if settings := s.settings[source.Name]; source.Table && (settings.Err != nil || settings.Compacts()) {
			kept[source.Name] = settings.TombstoneRetention()
		}
	}
	return kept
}

// sampleSize is how many offsets of each partition show how a topic's keys are placed.
const sampleSize = 100

// sample looks at the last records that format 1 has taken, whose checkpoints do not say how those
// were placed. And it looks at the first of a stream that has yet to be read: were one misplaced,
// a task might take its key's later records before any other found that out.
func (s *survey) sample(ctx context.Context) error {
	firstFormat := s.current.Revision > 0 && s.before.Tasks == nil
	for _, source := range s.sources() {
		read, count := slices.Contains(s.before.Inputs, source.Name), s.found[source.Name].Partitions
		sampled := kafka.Range{Topic: source.Name, From: map[int32]int64{}, End: map[int32]int64{}}
		var err error
		switch {
		case read && firstFormat:
			count = s.current.Topics[source.Name].Partitions
			for partition := range count {
				if c := s.checkpoints.Input(task.TopicPartition{Topic: source.Name, Partition: partition}); c != nil {
					sampled.End[partition] = c.Offsets[source.Name]
					sampled.From[partition] = max(s.starts[source.Name][partition], c.Offsets[source.Name]-sampleSize)
				}
			}
		case !read && source.Ordered && count > 1:
			sampled.From, sampled.End, err = kafka.ListExtent(ctx, s.Client, source.Name, kafka.HighWatermark)
			for partition, end := range sampled.End {
				sampled.End[partition] = min(end, sampled.From[partition]+sampleSize)
			}
		}
		if err == nil && source.Checked && count > 1 {
			err = s.noteSample(ctx, source, count, sampled)
		}
		if err != nil {
			return err
		}
	}
	if firstFormat {
		s.noteTasks()
	}
	return nil
}

func (s *survey) noteSample(ctx context.Context, source plan.SourceTopic, count int32, sampled kafka.Range) error {
	var all *task.Placed
	err := kafka.ReadRange(ctx, s.sampling(kgo.ReadUncommitted()), sampled, func(records []*kgo.Record) error {
		for _, r := range records {
			if r.Key == nil || r.Offset >= sampled.End[r.Partition] {
				continue
			}
			switch shown, err := source.PlacedAt(r.Key, r.Partition, count); {
			case errors.Is(err, serde.ErrUnavailable):
				return retry.Later(err)
			case err != nil: // the failure policy decides
			case all == nil:
				all = &shown
			default:
				*all = all.And(shown)
			}
		}
		return nil
	})
	switch read := slices.Contains(s.before.Inputs, source.Name); {
	case err != nil || all == nil:
	case read:
		s.before.Sampled = maps.Collect(maps.All(s.before.Sampled))
		s.before.Sampled[source.Name] = *all
		if len(all.By) == 0 {
			s.Log.Warn("an input's keys fit no known partitioner, so its producer is trusted to keep each in one partition; weir doctor checks that", "topic", source.Name)
		}
	case len(all.By) == 0:
		s.before.Split = append(slices.Clip(s.before.Split), source.Name)
	}
	return err
}

func (s *survey) sampling(isolation kgo.IsolationLevel) []kgo.Opt {
	return append(slices.Clip(s.ClientOptions), kgo.FetchIsolationLevel(isolation), kgo.FetchMaxPartitionBytes(16<<10))
}

// noteTasks learns from the checkpoints of format 1 which topics it read together.
func (s *survey) noteTasks() {
	for _, topic := range slices.Sorted(maps.Keys(s.current.Topics)) {
		if c := s.checkpoints.Input(task.TopicPartition{Topic: topic}); c != nil {
			if together := slices.Sorted(maps.Keys(c.Offsets)); together[0] == topic {
				s.before.Tasks = append(s.before.Tasks, together)
			}
		}
	}
}

// occupied lists the tables' outputs that have a row, and that no generation has written.
func (s *survey) occupied(ctx context.Context) (topics []string, err error) {
	for _, topic := range s.named(role.table) {
		written := func(d plan.Definition) bool { return d.Kind == plan.OutputResource && d.Name == topic }
		_, inherited := s.before.Outputs[topic]
		if s.found[topic].Partitions == 0 || inherited || slices.ContainsFunc(s.before.Definitions, written) {
			continue
		}
		whole := kafka.Range{Topic: topic}
		if whole.From, whole.End, err = kafka.ListExtent(ctx, s.Client, topic, kafka.LastStable); err != nil {
			return nil, err
		}
		err = kafka.ReadRange(ctx, s.sampling(kgo.ReadCommitted()), whole, func(records []*kgo.Record) error {
			if !slices.ContainsFunc(records, func(r *kgo.Record) bool { return r.Value != nil }) {
				return nil
			}
			topics = append(topics, topic)
			return kafka.ErrStop
		})
		if err != nil {
			return nil, retry.Kafka(fmt.Errorf("cannot tell whether output topic %q has rows: %w", topic, acl.Denied(err, acl.Topic(topic, acl.Read))))
		}
	}
	return topics, nil
}
