package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/internal/kafka/meta"
)

// An Engine is the library that an app is built on, or the kind of a connector.
type Engine string

// The engines.
const (
	EngineWeir         Engine = "weir"
	EngineKafkaStreams Engine = "kafka-streams"
	EngineGoka         Engine = "goka"
	EngineConsumer     Engine = "consumer" // a group with no sign of the others

	EnginePostgresSource Engine = "postgres-source"
	EnginePostgresSink   Engine = "postgres-sink"
	EngineClickHouseSink Engine = "clickhouse-sink"
	EngineSink           Engine = "sink" // one that runs, and whose offsets do not yet say of which kind
)

// A Role is what a topic is to an app.
type Role string

// The roles. A later release may add more.
const (
	RoleInput       Role = "input"
	RoleRepartition Role = "repartition"
	RoleLoop        Role = "loop"      // goka's
	RoleChangelog   Role = "changelog" // or a goka group's table
	RoleMeta        Role = "meta"
	RoleLeftover    Role = "leftover" // an internal topic that only an earlier release needed
	RoleTableOutput Role = "table-output"
	RoleTable       Role = "table"      // a source's copy of one
	RoleCheckpoint  Role = "checkpoint" // a source's
	RoleOther       Role = "other"      // a stream's output, the dead letters or a global table, which a manifest does not tell apart
)

func (r Role) internal() bool {
	return r == RoleRepartition || r == RoleLoop || r == RoleChangelog || r == RoleMeta || r == RoleLeftover
}

// An UnknownAppError comes from Audit, Describe, Replay and PlanReset if the cluster shows no
// trace of an app id.
type UnknownAppError struct {
	AppID string
	Known []string // the apps that it does show
}

func (e *UnknownAppError) Error() string {
	return fmt.Sprintf("there is no app %q on this cluster", e.AppID)
}

// An app is what the cluster shows of one.
type app struct {
	name      string // as the user has given it
	id        string // of its group, and so of one generation
	engine    Engine
	group     *group
	committed kadm.OffsetResponses
	roles     map[string]Role
	assumed   []string
	hidden    error // why the topics that were found by name may not be all

	// These are weir's. The checkpoints include those of transactions that did not commit.
	meta     meta.Contents
	metaLoss error // why there is no manifest

	source *Source
	sink   *Sink
}

func (a *app) assume(format string, args ...any) {
	a.assumed = append(a.assumed, fmt.Sprintf(format, args...))
}

func (a *app) named(role Role) []string {
	return slices.DeleteFunc(sortedKeys(a.roles), func(topic string) bool { return a.roles[topic] != role })
}

// reads lists the topics that the app consumes. Members know best, as a group keeps
// the offsets of topics that only an earlier release read.
func (a *app) reads() []string {
	if len(a.group.reads) > 0 {
		return a.group.reads
	}
	topics := sortedKeys(a.committed)
	if len(topics) == 0 && a.meta.Manifest != nil {
		topics = slices.Concat(a.meta.Manifest.Inputs, a.named(RoleRepartition))
	}
	return distinct(topics)
}

// openApp returns the app that a user has named.
func openApp(ctx context.Context, c *cluster, id string) (*app, error) {
	if id == "" {
		return nil, errors.New("the app id is empty; give the app's consumer group")
	}
	a, err := identifyServing(ctx, c, id)
	if err != nil || a.id != id || a.group.state != "" || len(a.roles) > 0 {
		return a, err
	}
	if a.hidden != nil {
		return nil, a.hidden
	}
	known, _, _ := discover(ctx, c) // they are only suggestions
	return nil, &UnknownAppError{AppID: id, Known: known}
}

func identifyApp(ctx context.Context, c *cluster, id string, knownAsWeir bool) (a *app, err error) {
	a = &app{name: id, id: id, engine: EngineConsumer, roles: map[string]Role{}}
	if a.group, err = c.group(ctx, id); err != nil {
		return nil, err
	}
	if a.committed, err = c.groupOffsets(ctx, id); err != nil {
		return nil, err
	}
	isWeir, err := c.hasMeta(ctx, id)
	if err != nil {
		return nil, err
	}
	a.committed.Each(func(o kadm.OffsetResponse) { isWeir = isWeir || strings.HasPrefix(o.Metadata, "weir:") })
	if isWeir || knownAsWeir || a.group.protocol == weirProtocol {
		a.engine = EngineWeir
		if err := readManifest(ctx, c, a); err != nil {
			return nil, err
		}
	}
	if a.engine == EngineConsumer {
		identifySink(a)
	}
	if err := identifySource(ctx, c, a); err != nil {
		return nil, err
	}
	if a.meta.Manifest == nil && !a.engine.isConnector() {
		claimByName(ctx, c, a)
	}
	if a.engine == EngineKafkaStreams || a.engine == EngineConsumer {
		// A broker refuses a name that the principal may not describe, whether or not the topic exists.
		if _, err := c.absent(ctx, meta.Topic(id)); err != nil {
			a.hidden = fmt.Errorf("some topics of app %q may be hidden: %w", id, needs(err, "Describe", "the topics that start with", id+"-"))
		}
	}
	for _, topic := range a.reads() {
		if a.roles[topic] == "" && a.meta.Manifest == nil { // which lists them all, unlike offsets that outlive their topic
			a.roles[topic] = RoleInput
		}
	}
	return a, nil
}

// repairsItself reports whether a weir app has run under a release that reroutes keys, and has generations.
func (a *app) repairsItself() bool { return a.meta.Manifest != nil && a.meta.Manifest.Tasks != nil }

// follows reports whether an app's position in a topic matters.
func (a *app) follows(topic string, positions map[string]offsets) bool {
	if len(a.group.reads) > 0 {
		return slices.Contains(a.group.reads, topic)
	}
	return len(positions[topic]) > 0 || slices.Contains(a.reads(), topic)
}

// unused reports whether a topic may belong to a branch that the running release
// does not have. A manifest forgets nothing, and such topics may be deleted.
func (a *app) unused(topic string) bool {
	inputs, defined := []string{topic}, false
	for _, d := range a.meta.Manifest.Definitions {
		if topicOf(a.id, d) == topic {
			if d.Abandoned {
				return true
			}
			inputs, defined = append(inputs, d.Inputs...), true
		}
	}
	if !defined && a.roles[topic].internal() { // as are those of routes and staged outputs
		return false
	}
	reads := a.reads()
	return !slices.ContainsFunc(inputs, func(input string) bool { return slices.Contains(reads, input) })
}
