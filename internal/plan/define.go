package plan

import (
	"fmt"
	"slices"
	"strings"
)

// define describes what a step keeps from one run to the next.
func (g *Graph) define(s *Step, appID string) (all []Definition) {
	sources := s.sources()
	base := Definition{Name: s.Name, From: s.call()}
	for _, source := range sources {
		base.Inputs = append(base.Inputs, source.Name)
	}
	slices.Sort(base.Inputs)
	base.Inputs = slices.Compact(base.Inputs)

	if d := base; s.Shuffled {
		d.Kind, d.Keys = RepartitionResource, g.keyEncoding(s)
		if !s.Table {
			d.Values.Family = s.takes.Family // a value's schema may evolve
			d.Relayed = slices.ContainsFunc(sources, func(source *Step) bool { return source.Children[0].takes.Family == s.takes.Family })
		}
		all = append(all, d)
	}
	if d := base; s.Stored {
		d.Kind, d.Keys = StoreResource, g.keyEncoding(s.writer())
		if s.Thrifty && g.feedsJoin(s) {
			d.From += " for a join"
		}
		for _, entry := range g.entries(s.writer().sub) {
			d.Task = append(d.Task, entry.topic(appID))
		}
		slices.Sort(d.Task)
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

func (g *Graph) keyEncoding(s *Step) Encoding {
	if giver := g.keyGiver(s); giver != nil {
		return EncodingOf(g.keysOf(giver))
	}
	return Encoding{}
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

func (s *Step) underTable() bool {
	return s.Table || slices.ContainsFunc(s.parents, (*Step).underTable)
}

// derivation says where the step's records come from. It leaves out stateless
// steps on streams, which may come and go without harm to what is stored.
func (s *Step) derivation() string {
	switch {
	case s.Kind == Source:
		return "topic " + s.Name
	case s.Shuffled:
		return Definition{Kind: RepartitionResource, Name: s.Name}.Label()
	case s.Stored:
		return Definition{Kind: StoreResource, Name: s.Name}.Label()
	case s.Kind == Merge:
		return s.mergeDerivation()
	case s.Table && !s.Hidden, len(s.parents) > 1, s.Settings != "":
		return s.call()
	}
	return s.parents[0].derivation()
}

func (s *Step) call() string {
	var from []string
	for _, parent := range s.parents {
		from = append(from, parent.derivation())
	}
	if s.Settings != "" {
		from = append(from, s.Settings)
	}
	op := s.Op
	if s.Kind == Shuffle && !s.Table {
		op = "Repartition" // a stream's holds the same, whichever operator asked for it
	}
	return fmt.Sprintf("%s(%s)", op, strings.Join(from, ", "))
}

func (s *Step) sources() (sources []*Step) {
	if s.Kind == Source {
		return []*Step{s}
	}
	for _, parent := range s.parents {
		sources = append(sources, parent.sources()...)
	}
	return sources
}
