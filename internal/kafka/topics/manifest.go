package topics

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

var errManifestChanged = errors.New("another instance has just changed the manifest")

// A manifestStore reads and writes the app's manifest, and compares the topics with it.
type manifestStore struct {
	*inventory

	gaps    *gapLog
	current *meta.Manifest // which does not change after Prepare

	checkpoints map[string]task.Checkpoint // as they were read with it
}

// read returns the app's manifest, which is empty on its first run.
func (m *manifestStore) read(ctx context.Context) (*meta.Manifest, error) {
	topic := meta.Topic(m.AppID)
	contents, err := m.readOwn(ctx, false)
	if err != nil || contents.Manifest != nil {
		return contents.Manifest, err
	}
	// An instance writes the manifest before it leaves any other trace, so reading
	// it again after a trace was found cannot mistake that instance for a stranger.
	trace, err := m.findTrace(ctx)
	if err == nil && trace != "" {
		contents, err = m.readOwn(ctx, true)
	}
	switch {
	case err != nil || contents.Manifest != nil:
		return contents.Manifest, err
	case trace != "":
		return nil, fmt.Errorf("%w: %s, but topic %q holds no manifest; either the AppID %q belongs to another program, or that topic was deleted\n%s",
			plan.ErrIncompatible, trace, topic, m.AppID, "Run "+task.UnderNewAppID)
	}
	return &meta.Manifest{}, nil
}

// metaReader waits for no transaction, as manifests are written outside them. The checkpoints that
// it gives may be of one that is aborted.
func (v *inventory) metaReader(id string) *meta.Reader {
	return &meta.Reader{Topic: meta.Topic(id), Client: v.Client, Options: append(slices.Clip(v.ClientOptions), kgo.FetchIsolationLevel(kgo.ReadUncommitted()))}
}

// readMeta returns empty contents if a generation has no meta topic.
func (v *inventory) readMeta(ctx context.Context, id string, expected bool) (meta.Contents, error) {
	found, err := v.describe(ctx, []string{meta.Topic(id)}, func(string) bool { return expected })
	if err != nil || len(found) == 0 {
		return meta.Contents{}, err
	}
	return v.metaReader(id).Read(ctx)
}

func (m *manifestStore) readOwn(ctx context.Context, expected bool) (meta.Contents, error) {
	contents, err := m.readMeta(ctx, m.AppID, expected)
	m.gaps.adopt(contents.RetentionGaps)
	m.checkpoints = contents.Checkpoints
	return contents, err
}

// checkRevision has Prepare start again if the manifest is no longer the one that it read.
func (m *manifestStore) checkRevision(ctx context.Context) error {
	contents, err := m.readOwn(ctx, false)
	if err == nil && contents.Manifest != nil && contents.Manifest.Revision > m.current.Revision {
		return retry.Later(errManifestChanged)
	}
	return err
}

// write records a revision, and the topics as they were found. If another instance has
// written meanwhile, this one must be checked again, against that.
func (m *manifestStore) write(ctx context.Context, r *revision, found map[string]kafka.Topic) (err error) {
	next := *m.current
	next.Revise(r.Manifest)
	if next.Pins, err = m.Plan.AddPins(next.Pins); err != nil {
		return err
	}
	next.Graces, next.DeadLetters = r.graces, meta.DeadLettersOf(m.Plan)
	next.Watermarks = next.Watermarks || m.Plan.GoesByTime()
	for topic, d := range found {
		record := next.Topics[topic].Seen(d.ID, d.Partitions)
		record.Claimed = m.roles[topic].ofStep()
		if !slices.Contains(m.current.Inputs, topic) {
			record.Earliest, record.Starts = nonzero(r.earliest[topic]), r.starts[topic]
		}
		if !slices.Contains(m.tableOutputs(), topic) {
			record.FirstOffsets = nil
		} else if record.FirstOffsets == nil {
			if record.FirstOffsets, err = m.firstOffsets(ctx, topic); err != nil {
				return err
			}
		}
		next.Topics[topic] = record
		if out, written := next.Outputs[topic]; written && out.Partitions == 0 && m.roles[topic].table() { // it has just been created
			out.Partitions = d.Partitions
			next.Outputs[topic] = out
		}
	}
	if bytes.Equal(next.Record("").Value, m.current.Record("").Value) {
		return nil
	}
	if err := m.put(ctx, m.AppID, &next); err != nil {
		return err
	}
	m.current = &next
	return nil
}

func nonzero(offsets map[int32]int64) map[int32]int64 {
	offsets = maps.Clone(offsets)
	maps.DeleteFunc(offsets, func(_ int32, offset int64) bool { return offset == 0 })
	return offsets
}

// put writes the next revision of a generation's manifest, unless a rival comes first.
func (v *inventory) put(ctx context.Context, id string, next *meta.Manifest) error {
	next.Revision, next.ID = next.Revision+1, rand.Text()
	if err := writeMeta(ctx, v.Client, next.Record(meta.Topic(id))); err != nil {
		return retry.Kafka(fmt.Errorf("cannot write the manifest to topic %q: %w", meta.Topic(id), err))
	}
	contents, err := v.metaReader(id).Read(ctx)
	if err == nil && (contents.Manifest == nil || contents.Manifest.ID != next.ID) {
		return retry.Later(errManifestChanged)
	}
	return err
}

// update writes a generation's manifest again, if edit changes it.
func (v *inventory) update(ctx context.Context, id string, edit func(*meta.Manifest) (changed bool)) error {
	contents, err := v.readMeta(ctx, id, true)
	next := cmp.Or(contents.Manifest, &meta.Manifest{})
	if err != nil || !edit(next) {
		return err
	}
	return v.put(ctx, id, next)
}

// logIdle names the internal topics of branches that this release lacks.
func (m *manifestStore) logIdle() {
	repartitions, changelogs := m.current.StepTopics(m.AppID)
	topics := slices.DeleteFunc(slices.Concat(repartitions, changelogs), func(topic string) bool { return m.roles[topic].internal() || !m.has(topic) })
	if len(topics) > 0 {
		m.Log.Info("some topics belong to a branch that this release does not have; delete them once no release will have it again", "topics", topics)
	}
}

// findTrace describes a sign that something has run under the app's id.
func (m *manifestStore) findTrace(ctx context.Context) (string, error) {
	group := m.AppID
	offsets, err := kafka.GroupOffsets(ctx, m.Client, group)
	if err != nil {
		return "", err
	}
	if len(offsets) > 0 {
		return fmt.Sprintf("consumer group %q has offsets", group), nil
	}
	described, err := kafka.DescribeGroup(ctx, m.Client, group)
	if err != nil {
		return "", err
	}
	if len(described.Members) > 0 {
		return fmt.Sprintf("consumer group %q has members", group), nil
	}

	found, err := m.describe(ctx, m.all(), func(string) bool { return false })
	if err != nil {
		return "", err
	}
	topics := slices.DeleteFunc(m.named(role.ofStep), func(topic string) bool { return found[topic].Partitions == 0 })
	usages, err := readUsages(ctx, &m.Options, topics)
	var trace string
	for _, topic := range topics {
		switch u := usages[topic]; {
		case u.claimant != "" && u.claimant != group: // checkOwners names the app
			return "", nil
		case u.written:
			trace = fmt.Sprintf("topic %q has been written to", topic)
		}
	}
	return trace, err
}

func (m *manifestStore) has(topic string) bool {
	_, ok := m.current.Topics[topic]
	return ok
}

// firstOffsets returns where the app's rows begin in an output, by partition. That
// is its end if the app has yet to write to it.
func (m *manifestStore) firstOffsets(ctx context.Context, topic string) (map[int32]int64, error) {
	bound := kafka.HighWatermark
	if m.has(topic) {
		bound = kafka.LogStart
	}
	listed, err := kafka.ListOffsets(ctx, m.Client, bound, topic)
	return listed[topic], err
}

func writeMeta(ctx context.Context, client *kgo.Client, record *kgo.Record) error {
	return acl.Denied(client.ProduceSync(ctx, record).FirstErr(), acl.Topic(record.Topic, acl.Write))
}

// checkIdentities refuses topics that are no longer those of the manifest.
// Between runs, it lets pass a change on which nothing that is kept depends.
func (m *manifestStore) checkIdentities(found map[string]kafka.Topic, running bool) error {
	var gone, grown []error
	var restart error

	for _, topic := range m.all() {
		was, now, r := m.current.Topics[topic], found[topic], m.roles[topic]
		same := now.Partitions > 0 && was.Is(now.ID)
		read := slices.Contains(m.Plan.InputTopics(), topic)
		global := m.Plan.HasGlobal(topic)
		switch {
		case !m.has(topic) || same && now.Partitions == was.Partitions:
		case global && r == input && !read && !running: // the copies are loaded again
		case global && r == input && !read && !same:
			return fmt.Errorf("%w: topic %q, of a global table, was deleted or replaced; start the app again once it holds the table", kafka.ErrDataLoss, topic)
		case !same || now.Partitions < was.Partitions:
			if unread := r == streamOutput && !read; unread && running {
				restart = fmt.Errorf("%w: output topic %q was deleted or replaced; start the app again to go on without what it held", kafka.ErrDataLoss, topic)
			} else if !unread {
				gone = append(gone, fmt.Errorf("%s %q was deleted or replaced, with all that it held", r, topic))
			}
		case r.internal():
			grown = append(grown, fmt.Errorf("%s %q had %d partitions and now has %d, which moves its keys", r, topic, was.Partitions, now.Partitions))
		case running:
			restart = cmp.Or(restart, grownError(topic, was.Partitions, now.Partitions))
		}
	}
	switch {
	case len(gone) > 0:
		return fmt.Errorf("%w: %w\n%s", kafka.ErrDataLoss, errors.Join(append(gone, grown...)...), startOver)
	case len(grown) > 0:
		return fmt.Errorf("%w:\n%w\n%s", plan.ErrIncompatible, errors.Join(grown...), startOver)
	}
	return restart
}

const startOver = "Run " + task.UnderNewGeneration

// checkStarts finds records that were deleted. Compaction leaves the start of a log where it is.
func (m *manifestStore) checkStarts(ctx context.Context) error {
	topics := append(m.named(func(r role) bool { return r >= changelog }), m.tableOutputs()...)
	starts, err := kafka.ListOffsets(ctx, m.Client, kafka.LogStart, topics...)
	if err != nil {
		return err
	}
	for _, topic := range topics {
		for partition, start := range starts[topic] {
			first := m.current.Topics[topic].FirstOffsets[partition]
			switch r := m.roles[topic]; {
			case start <= first:
			case r.table():
				return fmt.Errorf("%w: output topic %q partition %d now starts at offset %d, so rows that the app wrote were deleted, by retention or by hand\n%s. "+
					"Or, if the topic is meant to expire, write it with ktable.ToStream and kstream.To",
					kafka.ErrDataLoss, topic, partition, start, startOver)
			default:
				return fmt.Errorf("%w: the first %d records of %s %q partition %d were deleted, by retention or by hand\n%s",
					kafka.ErrDataLoss, start, r, topic, partition, startOver)
			}
		}
	}
	return nil
}
