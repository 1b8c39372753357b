package topics

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/streams/internal/acl"
	"github.com/weirstreams/weir/streams/internal/meta"
	"github.com/weirstreams/weir/streams/internal/replay"
	"github.com/weirstreams/weir/streams/internal/retry"
)

// readManifest returns the app's manifest, which is empty on its first run.
func (k *Keeper) readManifest(ctx context.Context) (*meta.Manifest, error) {
	// An instance writes the manifest before it leaves any other trace, so
	// looking for traces first cannot mistake it for a stranger.
	trace, err := k.findTrace(ctx)
	if err != nil {
		return nil, err
	}
	topic := meta.Topic(k.options.AppID)
	found, _, err := k.describe(ctx, func(t string) bool { return t == topic && trace != "" })
	if err != nil {
		return nil, err
	}
	var contents meta.Contents
	if found[topic].partitions > 0 {
		if contents, err = k.meta.Read(ctx); err != nil {
			return nil, err
		}
		k.doubts.adopt(contents.Horizons)
	}
	switch {
	case contents.Manifest != nil:
		return contents.Manifest, nil
	case trace != "":
		return nil, fmt.Errorf("%w: %s, but topic %q holds no manifest; either the AppID %q belongs to another program, or that topic was deleted; choose a new AppID",
			engine.ErrIncompatible, trace, topic, k.options.AppID)
	}
	return &meta.Manifest{}, nil
}

// writeManifest adds to the manifest what this release brings. If another
// instance has done so meanwhile, this one must be checked again, against that.
func (k *Keeper) writeManifest(ctx context.Context, found map[string]description) error {
	next := *k.manifest
	next.Definitions = k.options.Plan.Extend(next.Definitions)
	next.Inputs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(next.Inputs, k.options.Plan.InputTopics()))))
	next.Topics = map[string]meta.TopicRecord{}
	maps.Copy(next.Topics, k.manifest.Topics)
	for topic, d := range found {
		next.Topics[topic] = d.record()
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
		return retry.Later(errors.New("another instance has just changed the manifest"))
	}
	k.manifest = &next
	return nil
}

func (k *Keeper) writeMeta(ctx context.Context, record *kgo.Record) error {
	return acl.Denied(k.options.Client.ProduceSync(ctx, record).FirstErr(), acl.Topic(k.meta.Topic, acl.Write))
}

// logLeftovers names the internal topics of branches that this release lacks.
func (k *Keeper) logLeftovers() {
	var topics []string
	for _, d := range k.options.Plan.Missing(k.manifest.Definitions) {
		switch d.Kind {
		case engine.LastingStore:
			topics = append(topics, engine.ChangelogTopic(k.options.AppID, d.Name))
		case engine.LastingRepartition:
			topics = append(topics, engine.RepartitionTopic(k.options.AppID, d.Name))
		}
	}
	if len(topics) > 0 {
		k.options.Log.Info("some topics belong to a branch that this release does not have; delete them once no release will have it again", "topics", topics)
	}
}

// findTrace describes a sign that something has run under the app's id.
func (k *Keeper) findTrace(ctx context.Context) (string, error) {
	group := k.options.AppID
	offsets, err := k.admin.FetchOffsets(ctx, group)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return "", retry.Kafka(fmt.Errorf("cannot fetch the offsets of group %q: %w", group, err))
	}
	if len(offsets) > 0 {
		return fmt.Sprintf("consumer group %q has offsets", group), nil
	}
	groups, err := k.admin.DescribeGroups(ctx, group)
	if err != nil {
		return "", retry.Kafka(fmt.Errorf("cannot describe group %q: %w", group, err))
	}
	if len(groups[group].Members) > 0 {
		return fmt.Sprintf("consumer group %q has members", group), nil
	}

	found, _, err := k.describe(ctx, func(string) bool { return false })
	internal := slices.DeleteFunc(k.named(func(r role) bool { return r == repartition || r == changelog }),
		func(topic string) bool { return found[topic].partitions == 0 })
	if err != nil || len(internal) == 0 {
		return "", err
	}
	var trace string
	ends, err := Offsets(k.admin.ListEndOffsets(ctx, internal...))
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			trace = fmt.Sprintf("topic %q has been written to", end.Topic)
		}
	})
	return trace, err
}

func (k *Keeper) inManifest(topic string) bool {
	_, ok := k.manifest.Topics[topic]
	return ok
}

// checkIdentities refuses topics that are no longer those of the manifest.
// Between runs, it lets pass a change on which nothing that is kept depends.
func (k *Keeper) checkIdentities(found map[string]description, running bool) error {
	var gone, changed []error
	var restart error
	for _, topic := range k.named(func(role) bool { return true }) {
		was, now, r := k.manifest.Topics[topic], found[topic].record(), k.roles[topic]
		read := slices.Contains(k.options.Plan.InputTopics(), topic)
		global := k.options.Plan.HasGlobal(topic)
		switch {
		case !k.inManifest(topic) || now == was:
		case global && r == input && !read && !running: // the copies are loaded again
		case global && r == input && !read && now.ID != was.ID:
			return fmt.Errorf("%w: topic %q, of a global table, was deleted or replaced; start the app again once it holds the table", replay.ErrDataLoss, topic)
		case now.ID != was.ID || now.Partitions < was.Partitions:
			if unread := r == streamOutput && !read; unread && running {
				restart = fmt.Errorf("%w: output topic %q was deleted or replaced; start the app again to go on without what it held", replay.ErrDataLoss, topic)
			} else if !unread {
				gone = append(gone, fmt.Errorf("%s %q was deleted or replaced, with all that it held", r, topic))
			}
		case !k.mayGrow[topic]:
			changed = append(changed, fmt.Errorf("%s %q had %d partitions and now has %d, which moves its keys", r, topic, was.Partitions, now.Partitions))
		case running && (read || global):
			return fmt.Errorf("input topic %q has grown from %d partitions to %d; start the app again to read them", topic, was.Partitions, now.Partitions)
		}
	}
	if len(gone) > 0 {
		return fmt.Errorf("%w: %w\n%s", replay.ErrDataLoss, errors.Join(gone...), startOver)
	}
	return cmp.Or(engine.Incompatible(changed...), restart)
}

const startOver = "Run under a new AppID, which builds everything again from the inputs"
