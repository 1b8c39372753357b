package task

import "maps"

// A Destination is a topic that was chosen for a record.
type Destination struct {
	Partitions int32
	Limit      int // its max.message.bytes; 0 is none
	Rules      TopicRules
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
