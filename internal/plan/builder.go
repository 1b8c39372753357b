package plan

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/weirstreams/weir/internal/task"
)

// A Builder gathers nodes, and the mistakes made in declaring them.
type Builder struct {
	nodes []*Node
	names map[string]*Node
	errs  []error
}

// MixedBuilders is the mistake of a step with an input from elsewhere.
const MixedBuilders = "its inputs do not come from one Builder; start both from the same topology.New"

// Add declares a node. The builder is nil for a zero handle, whose steps go
// nowhere; joining them to real ones is reported.
func (b *Builder) Add(n *Node) *Node {
	n.site = callSite()
	if b == nil {
		return n
	}
	if slices.ContainsFunc(n.Parents, func(p *Node) bool { return !slices.Contains(b.nodes, p) }) || n.Global != nil && !slices.Contains(b.nodes, n.Global) {
		b.Errorf(n, MixedBuilders)
	}
	b.nodes = append(b.nodes, n)
	return n
}

// Errorf records a mistake for Compile to report.
func (b *Builder) Errorf(n *Node, format string, args ...any) {
	if b == nil {
		return
	}
	where := n.label()
	if n.Name != "" {
		where += " at " + n.site
	}
	b.errs = append(b.errs, fmt.Errorf("%s: %s", where, fmt.Sprintf(format, args...)))
}

// Require reports an argument that is nil.
func (b *Builder) Require(n *Node, what string, present bool) {
	if !present {
		b.Errorf(n, "%s is nil", what)
	}
}

var legalName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// LegalName reports whether Kafka takes name for a topic.
func LegalName(name string) bool { return legalName.MatchString(name) && name != "." && name != ".." }

// NameRule says what LegalName accepts.
const NameRule = "1 to 249 ASCII letters, digits, '.', '_' or '-'"

// CheckName reports a name that cannot be, or be part of, a topic's.
func (b *Builder) CheckName(n *Node) {
	if !LegalName(n.Name) {
		b.Errorf(n, "the name must be %s", NameRule)
	}
}

// Claim reserves a node's name for its store and its internal topics.
func (b *Builder) Claim(n *Node) {
	if b == nil {
		return
	}
	b.CheckName(n)
	switch other := b.names[n.Name]; {
	case n.Name == "":
	case other == nil:
		if b.names == nil {
			b.names = map[string]*Node{}
		}
		b.names[n.Name] = n
	case n.Kind == Source && other.Kind == Source:
		b.Errorf(n, "the topic is already read at %s; read it once and use the result twice", other.site)
	default:
		b.Errorf(n, "the name is taken by %s at %s; choose another", other.Op, other.site)
	}
}

// callSite returns the place in the user's code that is declaring a step.
func callSite() string {
	const module = "github.com/weirstreams/weir/"
	var pcs [16]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs[:])])
	for {
		frame, more := frames.Next()
		ours := strings.HasPrefix(frame.Function, module+"topology") || strings.HasPrefix(frame.Function, module+"internal/")
		if !ours || !more || strings.HasSuffix(frame.File, "_test.go") {
			return fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
		}
	}
}

// ClaimWithParts is Claim for an operator whose other steps are named after it. A
// name that is bad or taken is reported once, and not again for each part.
func (b *Builder) ClaimWithParts(n *Node, parts ...*Node) {
	if b == nil {
		return
	}
	mistakes := len(b.errs)
	b.Claim(n)
	for _, part := range parts {
		if len(b.errs) == mistakes {
			b.Claim(part)
		}
	}
}

// ClaimGlobal reserves a topic's copy. The topic may also be read by a Source.
func (b *Builder) ClaimGlobal(n *Node) {
	if b == nil {
		return
	}
	b.CheckName(n)
	for _, other := range b.nodes {
		if other != n && other.Kind == Global && other.Name == n.Name {
			b.Errorf(n, "the topic is already a global table at %s; declare it once and use the result twice", other.site)
		}
	}
}

// Compile checks the declared steps and reports every mistake at once.
func (b *Builder) Compile() (*Graph, error) {
	if b == nil {
		return nil, errors.New("the Builder is nil; make one with topology.New")
	}
	return compile(slices.Clone(b.nodes), &Manifest{}, slices.Clone(b.errs))
}

// under returns the graph with the names and the routes that a manifest gives it.
func (g *Graph) under(m *Manifest) (*Graph, error) {
	compiled, err := compile(g.nodes, m, nil)
	if err == nil {
		compiled.expose, compiled.pins = g.expose, g.pins
	}
	return compiled, err
}

func compile(nodes []*Node, m *Manifest, errs []error) (*Graph, error) {
	g := link(nodes)
	if len(g.steps) == 0 {
		errs = append(errs, errors.New("the topology has no steps; start with kstream.From or ktable.From"))
	}
	parts := copartitioner{g}
	parts.cut()
	if parts.relocate() {
		parts.cut()
	}
	if parts.reroute(m.Routes) {
		parts.cut()
	}
	errs = append(errs, parts.checkCopartitioned()...)
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for _, s := range g.steps {
		s.Stored = s.Stores || s.Kind == Root && s.lookedUp()
		s.Eager = s.Kind == Root && g.needsEveryUpdate(s)
		if s.Stored {
			s.version = m.definition(StoreResource, s.Name).version()
		} else if s.Shuffled {
			s.version = m.definition(RepartitionResource, s.Name).version()
		}
	}
	if err := errors.Join(timePlanner{g}.planTime()...); err != nil {
		return nil, err
	}
	return g, nil
}

// Alone returns the global table that is all that a builder has, with no topology
// around it.
func (b *Builder) Alone() (task.Global, Table, error) {
	return b.nodes[0].globalCopy(), b.nodes[0].globalTable(), errors.Join(b.errs...)
}

func link(nodes []*Node) *Graph {
	g := &Graph{nodes: nodes}
	steps := map[*Node]*Step{}
	for _, n := range nodes {
		if n.Kind == Global {
			g.globals = append(g.globals, n)
			continue
		}
		s := &Step{Node: n, Shuffled: n.Kind == Shuffle && !n.Optional}
		for _, p := range n.Parents {
			if parent := steps[p]; parent != nil {
				s.parents, parent.Children = append(s.parents, parent), append(parent.Children, s)
			}
		}
		steps[n], g.steps = s, append(g.steps, s)
	}
	return g
}
