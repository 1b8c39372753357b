package admin

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/plan"
)

var (
	foreignKeyTopic = regexp.MustCompile(`(?i)-subscription-(registration|response)(-\d+)?-topic$`)

	// A name that Kafka Streams made up shows where the app's id ends.
	generatedName = regexp.MustCompile(`^(.+?)-(KSTREAM|KTABLE|COGROUPKSTREAM)-[A-Z]`)

	gokaSuffixes = map[string]Role{"-table": RoleChangelog, "-loop": RoleLoop}
)

// roleByName returns the role that a topic would have in Kafka Streams, or "".
func roleByName(topic string) Role {
	switch {
	case strings.HasSuffix(topic, "-changelog"):
		return RoleChangelog
	case strings.HasSuffix(topic, "-repartition"), foreignKeyTopic.MatchString(topic):
		return RoleRepartition
	}
	return ""
}

// prefixes returns the app ids that could have made a topic, the longest first.
func prefixes(topic string) (ids []string) {
	for end := strings.LastIndex(topic, "-"); end > 0; end = strings.LastIndex(topic[:end], "-") {
		ids = append(ids, topic[:end])
	}
	return ids[min(1, len(ids)):] // a store's name comes before the suffix
}

// ownerOf returns the app whose manifest lists a topic, or else the longest app id that
// starts its name, or "". The topics of "orders-eu" all start with "orders-" too, and
// step "eu-totals" of "orders" has some that start with "orders-eu-".
func ownerOf(ctx context.Context, c *cluster, topic, named string) string {
	listing, _ := listedBy(ctx, c, topic) // A manifest that cannot be read says nothing.
	if len(listing) > 0 {
		return listing[0]
	}
	for _, id := range prefixes(topic) {
		if id == named || mayOwnTopics(ctx, c, id) {
			return id
		}
	}
	return ""
}

// mayOwnTopics says yes when in doubt, so that no topic goes to an app with a shorter id.
func mayOwnTopics(ctx context.Context, c *cluster, id string) bool {
	if own, err := c.hasMeta(ctx, id); own || err != nil {
		return true
	}
	if _, listed := c.listed[id]; listed {
		g, err := c.group(ctx, id)
		return err != nil || slices.Contains([]string{"", streamsProtocol, weirProtocol}, g.protocol)
	}
	for topic := range c.topics { // its group may have expired
		if strings.HasPrefix(topic, id) && roleByName(topic) != "" {
			if match := generatedName.FindStringSubmatch(topic); match != nil && match[1] == id {
				return true
			}
		}
	}
	return false
}

// claimByName finds the internal topics of an app that has no manifest, and by them its engine.
func claimByName(ctx context.Context, c *cluster, a *app) {
	others, reads := map[string][]string{}, a.reads()
	for _, topic := range c.topics.Names() {
		role := roleByName(topic)
		if role == "" || !slices.Contains(prefixes(topic), a.id) {
			continue
		}
		owner := ownerOf(ctx, c, topic, a.id)
		if owner == a.id || role == RoleRepartition && slices.Contains(reads, topic) {
			a.roles[topic] = role
		} else {
			others[owner] = append(others[owner], topic)
		}
	}
	for _, owner := range sortedKeys(others) {
		a.assume("These topics belong to app %q, and are left out: %s.", owner, strings.Join(others[owner], ", "))
	}
	if a.engine == EngineWeir {
		if c.metas[a.id] {
			a.roles[meta.Topic(a.id)] = RoleMeta
		}
		return
	}
	if len(a.roles) > 0 || a.group.protocol == streamsProtocol {
		a.engine = EngineKafkaStreams
		a.assume("Its internal topics are the %d that have its id and Kafka Streams' suffixes. Its outputs, and topics that this principal may not describe, do not show.", len(a.roles))
		return
	}
	for suffix, role := range gokaSuffixes {
		if c.has(a.id + suffix) {
			a.roles[a.id+suffix] = role
		}
	}
	if len(a.roles) == 0 && a.group.protocol != gokaProtocol {
		a.assume("It is a plain consumer group, as no topic that this principal may describe is named like one of its internal topics.")
		return
	}
	a.engine = EngineGoka
	a.assume("It is a goka processor, whose own topics end in -table and -loop. Its outputs, and the tables that it joins or looks up, do not show.")
}

// discover returns the ids of the cluster's apps and connectors, the topics that look internal and
// have no app, and what kept it from telling.
func discover(ctx context.Context, c *cluster) (ids, strays []string, failures []error) {
	for _, topic := range c.topics.Names() {
		if id, ok := strings.CutSuffix(topic, meta.Topic("")); ok {
			if own, err := c.hasMeta(ctx, id); err != nil {
				failures = append(failures, err)
			} else if own {
				ids = append(ids, id)
			}
		}
		if roleByName(topic) == "" {
			continue
		}
		if owner := ownerOf(ctx, c, topic, ""); owner != "" {
			ids = append(ids, owner)
		} else {
			strays = append(strays, topic)
		}
	}
	for _, listed := range c.listed.Sorted() {
		id := listed.Group
		if listed.State == "Empty" && listed.GroupType != "streams" {
			if c.has(id+"-table") || c.has(id+"-loop") {
				ids = append(ids, id)
			}
		} else if g, err := c.group(ctx, id); err != nil {
			failures = append(failures, err)
		} else if slices.Contains([]string{weirProtocol, streamsProtocol, gokaProtocol}, g.protocol) {
			ids = append(ids, id)
		}
	}
	connectors, unsure := discoverConnectors(ctx, c)
	ids, failures = append(ids, connectors...), append(failures, unsure...)
	for i, id := range ids {
		if c.metas[plan.BaseID(id)] {
			ids[i] = plan.BaseID(id)
		}
	}
	return distinct(ids), strays, failures
}
