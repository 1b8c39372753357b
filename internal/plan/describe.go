package plan

import (
	"fmt"
	"slices"
	"strings"
)

func (g *Graph) shownSteps() []*Step {
	return slices.DeleteFunc(slices.Clone(g.steps), func(s *Step) bool { return !s.shown() })
}

// An Outline is a step as a drawing shows it.
type Outline struct {
	Op, Name string
	Sub      int   // in the Plan's Subs
	From     []int // the steps that feed it, as positions among the outlines

	Reads, Writes string // topics
	Store, Global string
}

// Outlines returns the steps that descriptions show, upstream first.
func (g *Graph) Outlines(appID string) (outlines []Outline) {
	shown := g.shownSteps()
	for _, s := range shown {
		o := Outline{Op: s.Op, Name: s.Name, Sub: s.sub, From: s.shownParents(shown)}
		if s.isEntry() {
			o.Reads = s.topic(appID)
		}
		if s.Shuffled || s.Kind == Sink {
			o.Writes = s.topic(appID)
		}
		if s.Stored || s.Waits {
			o.Store = s.Name
		}
		if s.Global != nil {
			o.Global = s.Global.Name
		}
		outlines = append(outlines, o)
	}
	return outlines
}

// Text lists the steps by sub-topology.
func (g *Graph) Text() string {
	var text strings.Builder
	shown := g.shownSteps()
	for sub := range g.subs {
		fmt.Fprintf(&text, "sub-topology %d\n", sub+1)
		for i, s := range shown {
			if s.sub != sub {
				continue
			}
			fmt.Fprintf(&text, "  %d. %s", i+1, s.title())
			for j, parent := range s.shownParents(shown) {
				fmt.Fprintf(&text, "%s %d", [...]string{" <-", ","}[min(j, 1)], parent+1)
			}
			text.WriteByte('\n')
		}
	}
	return text.String()
}

// Mermaid draws the steps as a flowchart. A dotted edge goes through Kafka.
// Names need no escaping, as LegalName has passed them.
func (g *Graph) Mermaid() string {
	var text strings.Builder
	text.WriteString("flowchart TD\n")
	shown := g.shownSteps()
	for sub := range g.subs {
		fmt.Fprintf(&text, "  subgraph sub%d [\"sub-topology %[1]d\"]\n", sub+1)
		for i, s := range shown {
			if s.sub == sub {
				fmt.Fprintf(&text, "    n%d[%q]\n", i+1, s.title())
			}
		}
		text.WriteString("  end\n")
	}
	for i, s := range shown {
		arrow := "-->"
		if s.Shuffled {
			arrow = "-.->"
		}
		for _, parent := range s.shownParents(shown) {
			fmt.Fprintf(&text, "  n%d %s n%d\n", parent+1, arrow, i+1)
		}
		for j, writer := range shown {
			if s.Kind == Source && writer.Kind == Sink && writer.Name == s.Name {
				fmt.Fprintf(&text, "  n%d -.-> n%d\n", j+1, i+1)
			}
		}
	}
	return text.String()
}
