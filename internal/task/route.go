package task

import (
	"fmt"
	"maps"
	"slices"
)

// A Destination is a topic that was chosen for a record.
type Destination struct {
	Partitions int32
	Limit      int // its max.message.bytes; 0 is none
	Rules      TopicRules
}

// CheckRoute refuses a topic that no record may be routed to.
func (p *Plan) CheckRoute(topic string) error {
	for _, sub := range p.Subs {
		switch {
		case slices.Contains(sub.Repartitions, topic), topic == sub.Policy.Topic,
			slices.ContainsFunc(sub.Stores, func(s Store) bool { return s.Changelog == topic }):
			return OwnTopic(topic)
		case sub.inputIndex(topic) >= 0 && !sub.ReadsRepartition(topic), p.HasGlobal(topic):
			return Blame(UserError, fmt.Errorf("the topology reads topic %q, and Build must know of a loop; write that topic with To", topic))
		}
	}
	return nil
}

// OwnTopic is the refusal of a route to one of the app's own topics.
func OwnTopic(topic string) error {
	return Blame(UserError, fmt.Errorf("topic %q is one of the app's own; choose another", topic))
}

// Route returns the way to a topic that was chosen for a record.
func (t *Task) Route(topic string, by Partitioner) (Sink, error) {
	to, err := t.Describe(topic)
	if err != nil {
		return Sink{}, err
	}
	if t.Partitions[topic] == 0 { // the maps are shared with other tasks
		partitions, limits := map[string]int32{topic: to.Partitions}, map[string]int{}
		maps.Copy(partitions, t.Partitions)
		maps.Copy(limits, t.Limits)
		if to.Limit > 0 {
			limits[topic] = to.Limit
		}
		rules := map[string]TopicRules{topic: to.Rules}
		maps.Copy(rules, t.Rules)
		t.Partitions, t.Limits, t.Rules = partitions, limits, rules
	}
	return t.Sink(topic, by), nil
}
