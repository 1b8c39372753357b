package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/task"
)

func (c *Client) readMeta(ctx context.Context, id string, isolation kgo.IsolationLevel) (meta.Contents, error) {
	reader := meta.Reader{Topic: meta.Topic(id), Client: c.client, Options: append(slices.Clip(c.options), kgo.FetchIsolationLevel(isolation))}
	return ask(ctx, func() (meta.Contents, error) { return reader.Read(ctx) })
}

// readManifest gives a weir app's topics their roles.
func (c *cluster) readManifest(ctx context.Context, a *app) error {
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
	for _, d := range manifest.Definitions {
		if name, role := topicOf(a.id, d); a.roles[name] == RoleOther || role == RoleTableOutput && a.roles[name] != "" {
			a.roles[name] = role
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
func (c *cluster) listedBy(ctx context.Context, topic string) (ids []string, err error) {
	for _, id := range prefixes(topic) {
		own, err := c.hasMeta(ctx, id)
		if err != nil {
			return nil, err
		}
		if !own {
			continue
		}
		a, known := c.weirs[id]
		if !known {
			a = &app{id: id, roles: map[string]Role{}}
			if err := c.readManifest(ctx, a); err != nil {
				return nil, err
			}
			c.weirs[id] = a
		}
		if a.roles[topic].internal() && !c.replaced(a, topic) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// topicOf returns the topic that holds what is defined, or "".
func topicOf(id string, d task.Definition) (string, Role) {
	switch d.Kind {
	case task.LastingStore:
		return task.ChangelogTopic(id, d.Name), RoleChangelog
	case task.LastingRepartition:
		return task.RepartitionTopic(id, d.Name), RoleRepartition
	case task.LastingOutput:
		return d.Name, RoleTableOutput
	}
	return "", ""
}

// replaced reports whether a topic of a manifest's name is another than the one that it lists.
func (c *cluster) replaced(a *app, topic string) bool {
	was, listed := a.meta.Manifest.Topics[topic]
	return listed && c.has(topic) && !was.Is(c.topics[topic].ID)
}

// dormant reports whether a topic may belong to a branch that the running release
// does not have. A manifest forgets nothing, and such topics may be deleted.
func (a *app) dormant(topic string) bool {
	inputs := []string{topic}
	for _, d := range a.meta.Manifest.Definitions {
		if name, _ := topicOf(a.id, d); name == topic {
			if d.Abandoned {
				return true
			}
			inputs = append(inputs, d.Inputs...)
		}
	}
	reads := a.reads()
	return !slices.ContainsFunc(inputs, func(input string) bool { return slices.Contains(reads, input) })
}
