package admin

import (
	"context"
	"strings"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/plan"
)

// A Description is an app as the cluster shows it.
type Description struct {
	AppID  string `json:"appId"`
	Engine Engine `json:"engine"`

	// State is that of the consumer group, such as "Stable" or "Empty". It is "" if there is none.
	State   string   `json:"state"`
	Members []Member `json:"members"`

	// Steps are what any release of a weir app has kept. Of a running Kafka Streams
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
		step := Step{Kind: string(d.Kind), Name: d.Name, From: d.From}
		if topic, _ := topicOf(a.id, d); d.Kind != plan.OutputResource || a.roles[topic] != "" { // a route names none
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
