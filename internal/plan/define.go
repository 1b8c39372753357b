package plan

import (
	"slices"
	"strings"
)

// A definer describes what an app keeps from one run to the next, for the upgrade check.
type definer struct {
	*Graph
	appID string
}

// define describes what a step keeps from one run to the next.
func (g definer) define(s *Step) (all []Definition) {
	base := Definition{Name: s.Name, From: s.call(), Inputs: sourceTopics(s)}
	if d := base; s.Shuffled {
		d.Kind, d.Keys = RepartitionResource, g.keyEncoding(s)
		if !s.Table {
			d.Values.Family = s.takes.Family // a value's schema may evolve
			d.Relayed = slices.ContainsFunc(s.sources(), func(source *Step) bool { return source.Children[0].takes.Family == s.takes.Family })
		}
		all = append(all, d)
	}
	if d := base; s.Stored {
		d.Kind, d.Keys = StoreResource, g.keyEncoding(s.writer())
		if s.RowsOnlyForJoin && g.feedsJoin(s) {
			d.From += " for a join"
		}
		d.Task = g.inputTopics(s.writer().sub)
		all = append(all, d)
	}
	if d := base; s.Kind == Sink && s.underTable() {
		d.Kind, d.From = OutputResource, s.parents[0].derivation()
		if s.Table {
			d.Keys, d.Partitioner = EncodingOf(s.Keys), s.Partitioner.Name
		}
		all = append(all, d)
	}
	if d := base; s.Kind == Router && s.underTable() {
		d.Kind, d.Name, d.From = OutputResource, "of "+s.Op, s.parents[0].derivation()
		all = append(all, d)
	}
	return all
}

// EncodingOf asks one of weir's own serdes what it writes. Nothing is known of
// any other.
func EncodingOf(serde any) (e Encoding) {
	if known, ok := serde.(interface {
		WeirEncoding() (family, layout string)
	}); ok {
		e.Family, e.Layout = known.WeirEncoding()
	}
	return e
}

// sourceTopics returns the user's topics upstream of some steps, sorted.
func sourceTopics(steps ...*Step) (topics []string) {
	for _, s := range steps {
		for _, source := range s.sources() {
			topics = append(topics, source.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(topics)))
}

// inputTopics returns the topics that a sub-topology reads, sorted.
func (g definer) inputTopics(sub int) (topics []string) {
	for _, entry := range g.entries(sub) {
		topics = append(topics, entry.topic(g.appID))
	}
	return slices.Sorted(slices.Values(topics))
}

// defineMerge describes the checkpoints that merged topics share. Under another
// grouping a topic would have none, and be read again from its start.
func (g definer) defineMerge(kind Resource, sub int) Definition {
	return Definition{Kind: kind, Name: "of " + strings.Join(g.inputTopics(sub), ", "), Inputs: sourceTopics(g.entries(sub)...)}
}
