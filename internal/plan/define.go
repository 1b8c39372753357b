package plan

import (
	"slices"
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
		d.Kind, d.Keys, d.Place = RepartitionResource, g.keyEncoding(s), "by key"
		if anchors := g.anchors(s.copartition); len(anchors) > 0 {
			d.Place = "as topic " + anchors[0].Name
		}
		if !s.Table {
			d.ForTables = !slices.ContainsFunc(s.downstream(), (*Step).writesEvents)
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
		d.Kind, d.From = OutputResource, s.parents[0].derivation()+s.revised()
		if s.Table {
			d.Keys, d.Partitioner = EncodingOf(s.Keys), s.Partitioner.Name
		}
		all = append(all, d)
	}
	if d := base; s.Kind == Router && s.underTable() {
		d.Kind, d.Name, d.From = OutputResource, s.outputName(), s.parents[0].derivation()+s.revised()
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

func (g *Graph) definitions(appID string) (all []Definition) {
	for _, s := range g.steps {
		all = append(all, definer{g, appID}.define(s)...)
	}
	return all
}
