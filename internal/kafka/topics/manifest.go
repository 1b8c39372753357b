package topics

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

var errManifestChanged = errors.New("another instance has just changed the manifest")

// readManifest returns the app's manifest, which is empty on its first run.
func (k *Keeper) readManifest(ctx context.Context) (*meta.Manifest, error) {
	topic := meta.Topic(k.options.AppID)
	contents, err := k.readMeta(ctx, false)
	if err != nil || contents.Manifest != nil {
		return contents.Manifest, err
	}
	// An instance writes the manifest before it leaves any other trace, so reading
	// it again after a trace was found cannot mistake that instance for a stranger.
	trace, err := k.findTrace(ctx)
	if err == nil && trace != "" {
		contents, err = k.readMeta(ctx, true)
	}
	switch {
	case err != nil || contents.Manifest != nil:
		return contents.Manifest, err
	case trace != "":
		return nil, fmt.Errorf("%w: %s, but topic %q holds no manifest; either the AppID %q belongs to another program, or that topic was deleted\n%s",
			task.ErrIncompatible, trace, topic, k.options.AppID, startOver)
	}
	return &meta.Manifest{}, nil
}

// readMeta returns empty contents if there is no meta topic.
func (k *Keeper) readMeta(ctx context.Context, expected bool) (meta.Contents, error) {
	found, err := k.describe(ctx, []string{k.meta.Topic}, func(string) bool { return expected })
	if err != nil || len(found) == 0 {
		return meta.Contents{}, err
	}
	contents, err := k.meta.Read(ctx)
	k.doubts.adopt(contents.Horizons)
	return contents, err
}

// checkRevision has Prepare start again if the manifest is no longer the one that it read.
func (k *Keeper) checkRevision(ctx context.Context) error {
	contents, err := k.readMeta(ctx, false)
	if err == nil && contents.Manifest != nil && contents.Manifest.Revision > k.manifest.Revision {
		return retry.Later(errManifestChanged)
	}
	return err
}

// writeManifest adds to the manifest what this release brings. If another
// instance has done so meanwhile, this one must be checked again, against that.
func (k *Keeper) writeManifest(ctx context.Context, found map[string]kafka.Topic) (err error) {
	next := *k.manifest
	next.Definitions = k.options.Plan.Extend(next.Definitions)
	next.Inputs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(next.Inputs, k.options.Plan.InputTopics()))))
	next.Watermarks = next.Watermarks || k.options.RequireWatermarks != nil
	next.Topics = map[string]meta.TopicRecord{}
	maps.Copy(next.Topics, k.manifest.Topics)
	for topic, d := range found {
		record := next.Topics[topic].Seen(d.ID, d.Partitions)
		record.Claimed = k.roles[topic].ofStep()
		if !slices.Contains(k.lastingOutputs(), topic) {
			record.Firsts = nil
		} else if record.Firsts == nil {
			if record.Firsts, err = k.firstOffsets(ctx, topic); err != nil {
				return err
			}
		}
		next.Topics[topic] = record
	}
	if reflect.DeepEqual(&next, k.manifest) {
		return nil
	}

	next.Revision, next.ID = next.Revision+1, rand.Text()
	if err := k.writeMeta(ctx, next.Record(k.meta.Topic)); err != nil {
		return retry.Kafka(fmt.Errorf("cannot write the manifest to topic %q: %w", k.meta.Topic, err))
	}
	contents, err := k.meta.Read(ctx)
	if err != nil {
		return err
	}
	if contents.Manifest == nil || contents.Manifest.ID != next.ID {
		return retry.Later(errManifestChanged)
	}
	k.manifest = &next
	return nil
}

// Snapshot writes contents that were read committed to the meta topic, if a snapshot is due.
func (k *Keeper) Snapshot(ctx context.Context, contents meta.Contents) {
	record := contents.Snapshot(k.meta.Topic)
	if record == nil {
		return
	}
	if err := k.writeMeta(ctx, record); err != nil && ctx.Err() == nil {
		k.options.Log.Warn("could not write a snapshot of the checkpoints, so starts will read more", "topic", k.meta.Topic, "cause", err)
	}
}

func (k *Keeper) writeMeta(ctx context.Context, record *kgo.Record) error {
	return acl.Denied(k.options.Client.ProduceSync(ctx, record).FirstErr(), acl.Topic(k.meta.Topic, acl.Write))
}

// logLeftovers names the internal topics of branches that this release lacks.
func (k *Keeper) logLeftovers() {
	var topics []string
	for _, d := range k.options.Plan.Missing(k.manifest.Definitions) {
		switch d.Kind {
		case task.LastingStore:
			topics = append(topics, task.ChangelogTopic(k.options.AppID, d.Name))
		case task.LastingRepartition:
			topics = append(topics, task.RepartitionTopic(k.options.AppID, d.Name))
		}
	}
	if len(topics) > 0 {
		k.options.Log.Info("some topics belong to a branch that this release does not have; delete them once no release will have it again", "topics", topics)
	}
}

// findTrace describes a sign that something has run under the app's id.
func (k *Keeper) findTrace(ctx context.Context) (string, error) {
	group := k.options.AppID
	offsets, err := kafka.GroupOffsets(ctx, k.options.Client, group)
	if err != nil {
		return "", err
	}
	if len(offsets) > 0 {
		return fmt.Sprintf("consumer group %q has offsets", group), nil
	}
	described, err := kafka.DescribeGroup(ctx, k.options.Client, group)
	if err != nil {
		return "", err
	}
	if len(described.Members) > 0 {
		return fmt.Sprintf("consumer group %q has members", group), nil
	}

	found, err := k.describe(ctx, k.all(), func(string) bool { return false })
	if err != nil {
		return "", err
	}
	topics := slices.DeleteFunc(k.named(role.ofStep), func(topic string) bool { return found[topic].Partitions == 0 })
	uses, err := k.uses(ctx, topics)
	var trace string
	for _, topic := range topics {
		switch u := uses[topic]; {
		case u.claimant != "" && u.claimant != group: // checkOwners names the app
			return "", nil
		case u.written:
			trace = fmt.Sprintf("topic %q has been written to", topic)
		}
	}
	return trace, err
}

func (k *Keeper) inManifest(topic string) bool {
	_, ok := k.manifest.Topics[topic]
	return ok
}
