package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// Partitions completes the partition counts of the topics that exist with those
// that the missing ones must be created with.
func (p *Plan) Partitions(existing map[string]int32) (map[string]int32, error) {
	counts := map[string]int32{}
	for topic, n := range p.fixed {
		if n > 0 {
			counts[topic] = n
		}
	}
	maps.Copy(counts, existing)
	for p.adoptPartners(counts) || p.adoptWriters(counts, true) || p.adoptWriters(counts, false) {
		continue
	}

	var errs []error
	for _, group := range p.CopartitionGroups() {
		errs = append(errs, p.checkInputs(group, counts))
	}
	for _, g := range p.Globals {
		if counts[g.Topic] == 0 && !p.writes(g.Topic) {
			errs = append(errs, fmt.Errorf("topic %q, of a global table, does not exist; create it, or correct its name", g.Topic))
		}
	}
	for _, sub := range p.Subs {
		tasks := sub.Tasks(counts)
		for _, store := range sub.Stores {
			if n, ok := counts[store.Changelog]; ok && tasks > 0 && n != tasks {
				widest := slices.IndexFunc(sub.Inputs, func(in task.Input) bool { return counts[in.Topic] == tasks })
				errs = append(errs, fmt.Errorf("changelog %q has %d partitions and must have %d, as topic %q does; delete it if it is empty, or run "+task.UnderNewGeneration,
					store.Changelog, n, tasks, sub.Inputs[widest].Topic))
			}
			counts[store.Changelog] = tasks
		}
	}
	return counts, errors.Join(errs...)
}

// written lists the topics that a sub-topology's records go on to.
func written(s *task.Sub) []string {
	topics := slices.Clone(s.Repartitions)
	for _, out := range s.Outputs {
		topics = append(topics, out.Topic)
	}
	return topics
}

func (p *Plan) writes(topic string) bool {
	return slices.ContainsFunc(p.Subs, func(s *task.Sub) bool { return slices.Contains(written(s), topic) })
}

// adoptPartners gives a topic that the app creates the count of one that it is
// joined to.
func (p *Plan) adoptPartners(counts map[string]int32) (progress bool) {
	for _, group := range p.CopartitionGroups() {
		known := group.Tasks(counts)
		for _, in := range group.Inputs {
			if known > 0 && counts[in.Topic] == 0 && p.writes(in.Topic) {
				counts[in.Topic], progress = known, true
			}
		}
	}
	return progress
}

// adoptWriters gives one missing topic the largest count upstream of it, or of
// the topics that it is joined to. Without allKnown it makes do with the writers
// whose counts are known, as it must in a loop.
func (p *Plan) adoptWriters(counts map[string]int32, allKnown bool) (progress bool) {
	for _, sub := range p.Subs {
		for _, topic := range written(sub) {
			if counts[topic] > 0 {
				continue
			}
			if upstream := p.writerCounts(topic, counts); slices.Max(upstream) > 0 && (!allKnown || slices.Min(upstream) > 0) {
				counts[topic] = slices.Max(upstream)
				if p.RepartitionCount > 0 && slices.Contains(sub.Repartitions, topic) {
					counts[topic] = p.RepartitionCount
				}
				return true
			}
		}
	}
	return false
}

func (p *Plan) writerCounts(topic string, counts map[string]int32) (upstream []int32) {
	together := []string{topic}
	for _, group := range p.CopartitionGroups() {
		if group.InputIndex(topic) >= 0 {
			for _, in := range group.Inputs {
				together = append(together, in.Topic)
			}
		}
	}
	for _, sub := range p.Subs {
		if slices.ContainsFunc(written(sub), func(t string) bool { return slices.Contains(together, t) }) {
			for _, in := range sub.Inputs {
				upstream = append(upstream, counts[in.Topic])
			}
		}
	}
	return upstream
}

func (p *Plan) checkInputs(group *task.Sub, counts map[string]int32) error {
	var errs []error
	first := group.Name()
	for _, in := range group.Inputs {
		switch n := counts[in.Topic]; {
		case n == 0 && !in.Repartition && (!p.writes(in.Topic) || p.sourcesExist(counts)):
			errs = append(errs, fmt.Errorf("input topic %q does not exist; create it, or correct its name", in.Topic))
		case n == 0 || counts[first] == 0 || n == counts[first]:
		case in.Repartition:
			errs = append(errs, fmt.Errorf("repartition topics %q and %q are joined, but have %d and %d partitions; delete them if they are empty, or run "+task.UnderNewGeneration,
				first, in.Topic, counts[first], n))
		default:
			errs = append(errs, fmt.Errorf("topics %q and %q must be co-partitioned to be joined, but have %d and %d partitions; "+
				"wrap either side of the join in ktable.Repartition, or in kstream.Repartition if both are streams", first, in.Topic, counts[first], n))
		}
	}
	return errors.Join(errs...)
}

// sourcesExist reports whether every input that only others write exists. If
// not, that explains why the topics downstream of it have no count.
func (p *Plan) sourcesExist(counts map[string]int32) bool {
	for _, sub := range p.Subs {
		for _, in := range sub.Inputs {
			if counts[in.Topic] == 0 && !p.writes(in.Topic) {
				return false
			}
		}
	}
	return true
}

// CopartitionGroups returns a sub-topology, with nothing but Inputs, for each set of inputs that
// must be co-partitioned.
func (p *Plan) CopartitionGroups() (all []*task.Sub) {
	for _, sub := range p.Subs {
		groups := map[int]*task.Sub{}
		for _, in := range sub.Inputs {
			if groups[in.CopartitionGroup] == nil {
				groups[in.CopartitionGroup] = &task.Sub{}
				all = append(all, groups[in.CopartitionGroup])
			}
			groups[in.CopartitionGroup].Inputs = append(groups[in.CopartitionGroup].Inputs, in)
		}
	}
	return all
}
