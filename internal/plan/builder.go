package plan

import (
	"fmt"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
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
