package topics

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// checkIdentities refuses topics that are no longer those of the manifest.
// Between runs, it lets pass a change on which nothing that is kept depends.
func (m *manifestStore) checkIdentities(found map[string]kafka.Topic, running bool) error {
	var gone, grown []error
	var restart error
	growthFix := startOver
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
		case !m.mayGrow[topic]:
			grown = append(grown, fmt.Errorf("%s %q had %d partitions and now has %d, which moves its keys", r, topic, was.Partitions, now.Partitions))
			if r == input {
				growthFix = inputGrowthFix
			}
		case running && (read || global):
			return fmt.Errorf("input topic %q has grown from %d partitions to %d; start the app again to read them", topic, was.Partitions, now.Partitions)
		}
	}
	switch {
	case len(gone) > 0:
		return fmt.Errorf("%w: %w\n%s", kafka.ErrDataLoss, errors.Join(append(gone, grown...)...), growthFix)
	case len(grown) > 0:
		return fmt.Errorf("%w:\n%w\n%s", plan.ErrIncompatible, errors.Join(grown...), growthFix)
	}
	return restart
}

const (
	startOver = "Run " + task.UnderNewAppID

	inputGrowthFix = "A key of such an input may now have records in two partitions, and a new AppID alone would take it for two rows. " +
		"Have its producer write all of it to a new topic, and read that " + task.UnderNewAppID
)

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
