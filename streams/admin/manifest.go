package admin

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// readManifest gives a weir app's topics their roles.
func readManifest(ctx context.Context, c *cluster, a *app) error {
	topic := meta.Topic(a.id)
	if !c.has(topic) {
		if _, err := c.absent(ctx, topic); err != nil {
			return fmt.Errorf("cannot read the manifest of app %q: %w", a.id, err)
		}
	}
	a.metaLoss = fmt.Errorf("topic %q is gone or holds no manifest", topic)
	if !c.metas[a.id] {
		return nil
	}
	// Manifests are written outside transactions, and one that hangs must not hide them.
	contents, err := c.readMeta(ctx, a.id, kgo.ReadUncommitted())
	if err != nil && !errors.Is(err, kafka.ErrDataLoss) {
		return fmt.Errorf("cannot read the manifest of app %q: %w", a.id, err)
	}
	if err != nil || contents.Manifest == nil {
		return nil //nolint:nilerr // the loss is for a finding to report
	}
	a.meta, a.metaLoss = contents, nil

	manifest := contents.Manifest
	for name := range manifest.Topics {
		a.roles[name] = RoleOther
	}
	for _, name := range manifest.InternalTopics(a.id) {
		a.roles[name] = RoleLeftover
	}
	repartitions, changelogs := manifest.StepTopics(a.id)
	for role, names := range map[Role][]string{RoleRepartition: repartitions, RoleChangelog: changelogs} {
		for _, name := range names {
			if _, made := manifest.Topics[name]; made {
				a.roles[name] = role
			} else {
				delete(a.roles, name)
			}
		}
	}
	for _, d := range manifest.Definitions {
		switch {
		case d.Kind == plan.OutputResource && a.roles[d.Name] != "":
			a.roles[d.Name] = RoleTableOutput
		case d.Abandoned && a.roles[d.Topic(a.id)] == RoleOther && !a.repairsItself(): // format 1 goes on listing its topic
			a.roles[d.Topic(a.id)] = RoleLeftover
		}
	}
	// What one release made as an internal topic is the user's once another reads or writes it as theirs.
	for _, name := range manifest.Inputs {
		if a.roles[name] != RoleTableOutput {
			a.roles[name] = RoleInput
		}
	}
	a.roles[topic] = RoleMeta
	return nil
}

// listedBy returns the weir apps whose manifests have a topic, as it is now, among their
// internal ones. Only an app whose id starts the name can.
func listedBy(ctx context.Context, c *cluster, topic string) (ids []string, err error) {
	for _, id := range prefixes(topic) {
		a, err := c.weir(ctx, id)
		if err != nil {
			return nil, err
		}
		if a.roles[topic].internal() && !c.replaced(a, topic) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// topicOf returns the topic that holds what is defined, or "".
func topicOf(id string, d plan.Definition) string {
	switch {
	case d.Kind == plan.OutputResource:
		return d.Name
	case d.Abandoned:
		return ""
	}
	return d.Topic(id)
}

// readPositions returns where an app goes on, by topic. Those are its group's offsets, and
// for weir, where they have expired, its checkpoints.
func readPositions(ctx context.Context, c *cluster, a *app) (map[string]offsets, error) {
	committed, err := c.groupOffsets(ctx, a.id)
	if err != nil {
		return nil, err
	}
	positions := map[string]offsets{}
	add := func(topic string, partition int32, offset int64) {
		if positions[topic] == nil {
			positions[topic] = offsets{}
		}
		if _, ok := positions[topic][partition]; !ok {
			positions[topic][partition] = offset
		}
	}
	committed.Each(func(o kadm.OffsetResponse) { add(o.Topic, o.Partition, o.At) })

	// Committed checkpoints cannot be read past an open transaction, so they are read only if needed.
	lacking := false
	eachCheckpoint(a.meta, func(topic string, partition int32, _ int64) {
		_, ok := positions[topic][partition]
		lacking = lacking || !ok && c.has(topic)
	})
	if lacking {
		contents, err := c.readMeta(ctx, a.id, kgo.ReadCommitted())
		if err != nil {
			return nil, fmt.Errorf("cannot read the checkpoints of app %q: %w", a.id, err)
		}
		eachCheckpoint(contents, add)
	}
	return positions, nil
}

// eachCheckpoint passes over the positions of tasks that a release has regrouped.
func eachCheckpoint(contents meta.Contents, visit func(topic string, partition int32, offset int64)) {
	latest := task.IndexCheckpoints(contents.Checkpoints)
	for key, checkpoint := range contents.Checkpoints {
		partition, err := strconv.ParseInt(key[strings.LastIndex(key, "/")+1:], 10, 32)
		if err != nil {
			continue
		}
		for topic := range checkpoint.Offsets {
			if c := latest.Input(task.TopicPartition{Topic: topic, Partition: int32(partition)}); c != nil {
				visit(topic, int32(partition), c.Offsets[topic])
			}
		}
	}
}
