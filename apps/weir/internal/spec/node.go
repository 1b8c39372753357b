package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weirstreams/weir/internal/suggest"
)

// mostValues counts an alias's values each time that it is used, which is what keeps a
// small file from standing for a huge one.
const mostValues = 100_000

// tagged matches the source of a value that starts with "!", after any anchor.
var tagged = regexp.MustCompile(`^(&\S+\s+)?!([^!]|$)`)

// A reader takes text, lists and mappings from a file's nodes, and notes each that is of
// the wrong kind. It never decodes a scalar, so `on`, `yes` and `007` stay as written.
type reader struct {
	mistakes
	name  string
	lines []string

	values, nests int
	partial       bool  // as a draft's
	excess        error // a limit that was passed, after which nothing more is read
}

// An entry is a key with its value, which is not an alias. The zero entry is an absent key.
type entry struct{ key, value *yaml.Node }

func (r *reader) line(number int) Place { return Place(fmt.Sprintf("%s:%d", r.name, number)) }

func (r *reader) at(node *yaml.Node) Place { return r.line(node.Line) }

func (r *reader) stopped() bool { return r.excess != nil || r.full() }

func (r *reader) exceed(node *yaml.Node, format string, args ...any) {
	if r.excess == nil {
		r.excess = r.at(node).Errorf(format, args...)
	}
}

// follow is how every node is reached, so that each is counted.
func (r *reader) follow(node *yaml.Node) *yaml.Node {
	r.values++
	if r.values > mostValues {
		r.exceed(node, "with its aliases written out, the file passes the limit of %d values; use fewer", mostValues)
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

func isEmpty(node *yaml.Node) bool {
	return node == nil || isNull(node) || node.Value == "" && len(node.Content) == 0 && node.Style&yaml.TaggedStyle == 0
}

func kindOf(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	}
	return fmt.Sprintf("the text %.40q", node.Value)
}

// entries returns a mapping's own, and then those that it merges in with "<<" and does
// not override. Merging are the mappings that are being merged into.
func (r *reader) entries(mapping *yaml.Node, merging ...*yaml.Node) (all []entry) {
	var merged []*yaml.Node
	seen := map[string]*yaml.Node{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if r.stopped() {
			return all
		}
		key, value := r.follow(pair[0]), r.follow(pair[1])
		switch first := seen[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			r.add(r.at(key), "a key is %s; write a name before the colon", kindOf(key))
			continue
		case len(key.Value) > longestPath:
			r.add(r.at(key), "the key %.40q… has %d bytes; the limit is %d", key.Value, len(key.Value), longestPath)
			continue
		case first != nil:
			r.add(r.at(key), "the key %.60q is repeated from line %d; remove one, or start a new item of a list with \"- \"", key.Value, first.Line)
			continue
		case key.Tag == "!!merge":
			merged = r.items(value)
		default:
			all = append(all, entry{key, value})
		}
		seen[key.Value] = key
	}
	merging = append(merging, mapping)
	for _, base := range merged {
		switch {
		case r.stopped():
		case base.Kind != yaml.MappingNode:
			r.add(r.at(seen["<<"]), "<< merges a mapping, not %s; give it the alias of one", kindOf(base))
		case len(merging) > deepestNest || slices.Contains(merging, base):
			r.exceed(mapping, "<< merges a mapping into itself, or passes the limit of %d merges deep; write the keys out", deepestNest)
		default:
			for _, e := range r.entries(base, merging...) {
				if seen[e.key.Value] == nil {
					seen[e.key.Value], all = e.key, append(all, e)
				}
			}
		}
	}
	return all
}

// A shape is the keys that a mapping may have.
type shape struct {
	what     string
	example  string
	required []string
	optional []string
	foreign  map[string]string // keys that belong elsewhere, with the fix
}

// mapping returns nil for a node that is not one.
func (r *reader) mapping(node *yaml.Node, s shape) map[string]entry {
	if node.Kind != yaml.MappingNode {
		r.add(r.at(node), "%s must be a mapping, not %s; write it as %s", s.what, kindOf(node), s.example)
		return nil
	}
	valid := slices.Concat(s.required, s.optional)
	keys := map[string]entry{}
	for _, e := range r.entries(node) {
		switch name := e.key.Value; {
		case r.stopped():
		case slices.Contains(valid, name):
			keys[name] = e
		case s.foreign[name] != "":
			r.add(r.at(e.key), "%s has no key %q; %s", s.what, name, s.foreign[name])
		default:
			r.add(r.at(e.key), "%s has no key %.60q; %s", s.what, name, suggest.Fix(name, valid))
			// A misspelled key is one mistake, so the one that was meant is not missing too.
			if meant, near := suggest.Nearest(name, valid); near && keys[meant].key == nil {
				keys[meant] = entry{key: e.key}
			}
		}
	}
	for _, name := range s.required {
		switch e := keys[name]; {
		case e.key == nil:
			r.add(r.at(node), "%s lacks the key %q; add it, as in %s", s.what, name, s.example)
		case e.value != nil && isNull(e.value) && e.value.Value != "":
			r.add(r.at(e.key), "%q is empty, since %s is YAML's null; give it a value, in quotes if that is the name", name, e.value.Value)
		case e.value != nil && isEmpty(e.value):
			r.add(r.at(e.key), "%q is empty; give it a value, as in %s", name, s.example)
		}
	}
	return keys
}

// items lets a single value stand for a list of one.
func (r *reader) items(node *yaml.Node) (items []*yaml.Node) {
	if isEmpty(node) {
		return nil
	}
	if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}
	}
	for _, item := range node.Content {
		if r.stopped() {
			return nil
		}
		items = append(items, r.follow(item))
	}
	return items
}

func (r *reader) text(e entry) Name {
	switch {
	case isEmpty(e.value):
	case e.value.Kind != yaml.ScalarNode:
		r.add(r.at(e.key), "%q takes a single value, not %s; write one, in quotes if it has brackets or a colon", e.key.Value, kindOf(e.value))
	case e.value.Style&yaml.TaggedStyle != 0 && e.value.Tag != "!!str":
		r.refuseTag(e)
	default:
		return Name{e.value.Value, r.at(e.value)}
	}
	return Name{}
}

// condition is text, but for one more trap: YAML reads `! deleted` as "deleted", and its
// node has no trace of the "!", so the filter would mean its opposite.
func (r *reader) condition(e entry) Name {
	if e.value != nil && e.value.Line <= len(r.lines) {
		if line := []rune(r.lines[e.value.Line-1]); e.value.Column <= len(line) && tagged.MatchString(string(line[e.value.Column-1:])) {
			r.refuseTag(e)
			return Name{}
		}
	}
	return r.text(e)
}

func (r *reader) refuseTag(e entry) {
	r.add(r.at(e.value), "YAML takes the \"!\" that starts %q for a tag; put the whole value in single quotes", e.key.Value)
}

func (r *reader) texts(e entry) (names []Name) {
	for _, item := range r.items(e.value) {
		switch {
		case r.stopped():
		case item.Kind != yaml.ScalarNode:
			r.add(r.at(item), "%q takes a name or a list of names, and has %s; write it as [a, b]", e.key.Value, kindOf(item))
		case isEmpty(item):
			r.add(r.at(item), "%q has an empty item; remove it, or put it in quotes if the name is null", e.key.Value)
		default:
			if name := r.text(entry{e.key, item}); name.Text != "" {
				names = append(names, name)
			}
		}
	}
	return names
}

func (r *reader) boolean(e entry) *bool {
	switch name := r.text(e); strings.ToLower(name.Text) {
	case "":
	case "true", "yes", "on":
		return new(true)
	case "false", "no", "off":
		return new(false)
	default:
		r.add(name.At, "%q is %.40q; write true or false", e.key.Value, name.Text)
	}
	return nil
}
