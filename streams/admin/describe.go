package admin

import (
	"context"
	"fmt"
	"strings"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/plan"
)

// A Description is an app as the cluster shows it.
type Description struct {
	AppID  string `json:"appId"`
	Engine Engine `json:"engine"`

	// Source and Sink are nil unless such a connector has the id. Source needs Config.DescribeSource.
	Source *Source `json:"source,omitempty"`
	Sink   *Sink   `json:"sink,omitempty"`

	// Generation is the one of a weir app that the rest describes, and Group is its consumer group.
	Generation int    `json:"generation,omitempty"`
	Group      string `json:"group"`
	// Change is nil unless that generation has work due.
	Change *Change `json:"change,omitempty"`
	// Rerouted are the inputs whose keys have moved, which go through a repartition to where their state lies.
	Rerouted []string `json:"rerouted,omitempty"`
	// Building are the later generations, which have yet to take over.
	Building []*Description `json:"building,omitempty"`

	// State is that of the consumer group, such as "Stable" or "Empty". It is "" if there is none.
	State   string   `json:"state"`
	Members []Member `json:"members"`

	// Steps are what a weir app keeps. Of a running Kafka Streams
	// app they are the sub-topologies.
	Steps  []Step  `json:"steps"`
	Topics []Topic `json:"topics"`

	Lag     int64    `json:"lag"` // of all topics
	Assumed []string `json:"assumed"`
}

// A Step is a part of a topology.
type Step struct {
	Kind  string `json:"kind"` // "store", "repartition", "output", "join", "merge" or "sub-topology"
	Name  string `json:"name"`
	From  string `json:"from"` // how it is derived, for people to read
	Topic string `json:"topic,omitempty"`

	_ [0]func() // forbids ==, so that any field can be added
}

// A Topic is one that an app reads or writes.
type Topic struct {
	Name       string `json:"name"`
	Role       Role   `json:"role"`
	Partitions int    `json:"partitions"` // 0 if it is gone

	// Progress has each partition of a topic that the app reads, and Lag is their sum.
	Progress []Progress `json:"progress,omitempty"`
	Lag      int64      `json:"lag"`
}

// Progress is how far an app has come in a partition.
type Progress struct {
	Partition int32 `json:"partition"`
	Start     int64 `json:"start"`
	Position  int64 `json:"position"` // -1 if the app has committed none
	End       int64 `json:"end"`

	// Lag is the offsets that are left to read. Transactions' markers take one each.
	Lag int64 `json:"lag"`

	_ [0]func() // forbids ==, so that any field can be added
}

// Describe returns an app's topology, members and lag. The app need not be running. Of a weir app
// it describes the generation that serves, unless appID is the group of a later one.
func (c *Client) Describe(ctx context.Context, appID string) (*Description, error) {
	ctx = withRetryBudget(ctx)
	cluster, err := readCluster(ctx, c.conn)
	if err != nil {
		return nil, err
	}
	a, err := openApp(ctx, cluster, appID)
	if err != nil {
		return nil, err
	}
	d, err := describeApp(ctx, cluster, a)
	if err != nil {
		return nil, err
	}
	building, err := cluster.building(ctx, a)
	if err != nil {
		d.Assumed = append(d.Assumed, fmt.Sprintf("No later generation is building, though %v.", err))
	}
	for _, later := range building {
		if later, err = identifyApp(ctx, cluster, later.id, true); err != nil {
			return nil, err
		}
		later.name = plan.BaseID(later.id)
		next, err := describeApp(ctx, cluster, later)
		if err != nil {
			return nil, err
		}
		d.Building = append(d.Building, next)
	}
	return d, nil
}

func describeApp(ctx context.Context, cluster *cluster, a *app) (*Description, error) {
	positions, err := readPositions(ctx, cluster, a)
	if err != nil {
		return nil, err
	}
	if a.metaLoss != nil {
		a.assume("Its topics are known only by their names, as %v.", a.metaLoss)
	}
	if a.hidden != nil {
		a.assume("These are all of its topics, though %v.", a.hidden)
	}
	d := &Description{
		AppID: a.name, Group: a.id, Engine: a.engine, State: a.group.state, Members: orEmpty(a.group.members),
		Source: a.source, Sink: a.sink, Steps: orEmpty(a.steps()), Topics: []Topic{}, Assumed: orEmpty(a.assumed),
	}
	if a.engine == EngineWeir {
		d.Generation = generationOf(a.id)
	}
	if m := a.meta.Manifest; m != nil {
		d.Change, d.Rerouted = changeOf(a), sortedKeys(m.Routes)
	}
	for _, role := range []Role{RoleInput, RoleRepartition, RoleLoop, RoleChangelog, RoleTableOutput, RoleTable, RoleOther, RoleLeftover, RoleMeta, RoleCheckpoint} {
		for _, name := range a.named(role) {
			if role == RoleLeftover && !cluster.has(name) {
				continue
			}
			topic := Topic{Name: name, Role: role, Partitions: cluster.partitions(name)}
			if !cluster.has(name) {
				_, err = cluster.absent(ctx, name)
			} else if role != RoleLeftover && a.follows(name, positions) {
				err = measure(ctx, cluster, &topic, positions[name])
			}
			if err != nil {
				return nil, err
			}
			d.Topics, d.Lag = append(d.Topics, topic), d.Lag+topic.Lag
		}
	}
	return d, nil
}

func measure(ctx context.Context, c *cluster, topic *Topic, positions offsets) error {
	starts, err := c.list(ctx, kafka.LogStart, topic.Name)
	if err != nil {
		return err
	}
	ends, err := c.list(ctx, kafka.HighWatermark, topic.Name)
	if err != nil {
		return err
	}
	for _, partition := range sortedKeys(ends) {
		p := Progress{Partition: partition, Start: starts[partition], Position: -1, End: ends[partition]}
		if position, ok := positions[partition]; ok {
			p.Position = position
		}
		p.Lag = max(0, p.End-max(p.Start, p.Position))
		topic.Progress, topic.Lag = append(topic.Progress, p), topic.Lag+p.Lag
	}
	return nil
}

func (a *app) steps() (steps []Step) {
	for _, sub := range sortedKeys(a.group.tasks) {
		steps = append(steps, Step{Kind: "sub-topology", Name: sub, From: strings.Join(a.group.tasks[sub], ", ")})
	}
	if a.meta.Manifest == nil {
		return steps
	}
	for _, d := range a.meta.Manifest.Definitions {
		if d.Abandoned {
			continue
		}
		step := Step{Kind: string(d.Kind), Name: d.Name, From: d.From}
		if topic := topicOf(a.id, d); d.Kind != plan.OutputResource || a.roles[topic] != "" { // a route names none
			step.Topic = topic
		}
		steps = append(steps, step)
	}
	return steps
}

// orEmpty keeps null out of JSON, where scripts expect a list.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
