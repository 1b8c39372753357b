package spec

import (
	"regexp"
	"slices"
	"strings"

	"github.com/weirstreams/weir/internal/suggest"
)

const (
	longestTopic = 249 // Kafka's own limit
	mostFields   = 2000
	mostPaths    = 16 // in a foreign key, a sort order or an id

	topicRule = "use up to 249 of the letters a-z and A-Z, digits, '.', '_' and '-'"
)

var topicCharacters = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// A draft is a join as it was written, in a file or in flags, with nothing checked but its
// shape. A name with no text was not given; if it is required, the form has said so in
// its own terms.
type draft struct {
	parent    tableDraft
	to, appID Name
	sources   []sourceDraft
	partial   bool // a mistake kept some nests from being read
}

type tableDraft struct {
	topic, where, as        Name
	fields, on, orderBy, id []Name
	lookup                  bool
	nests                   []tableDraft
}

type sourceDraft struct {
	topic, format, keyFormat, placeholder Name
	debezium                              *bool
	keyFields                             []Name
}

// A checker is the one validation, which makes a Join of a draft.
type checker struct {
	*mistakes
	inputs     []Name
	incomplete bool // some table's topic is not known
}

// check returns the mistakes that the form found along with its own.
func (d draft) check(found *mistakes) (*Join, error) {
	c := checker{mistakes: found, incomplete: d.partial}
	parent := c.table(d.parent)
	join := &Join{Parent: &parent, To: d.to, AppID: d.appID.Text, Sources: c.sources(d.sources)}
	c.legal(d.appID, "app id")
	if c.legal(d.to, "topic name") {
		if i := slices.IndexFunc(c.inputs, func(input Name) bool { return input.Text == d.to.Text }); i >= 0 {
			c.add(d.to.At, "the output %q is also an input (%s), so the join would read what it writes; write to another topic", d.to.Text, c.inputs[i].At)
		}
	}
	if err := c.err(); err != nil {
		return nil, err
	}
	return join, nil
}

func legalTopic(text string) bool {
	return len(text) <= longestTopic && text != "." && text != ".." && topicCharacters.MatchString(text)
}

func (c *checker) legal(name Name, what string) bool {
	ok := legalTopic(name.Text)
	if !ok && name.Text != "" {
		c.add(name.At, "%.60q is not a legal %s; %s", name.Text, what, topicRule)
	}
	return ok
}

func (c *checker) table(d tableDraft) Table {
	if c.legal(d.topic, "topic name") {
		c.inputs = append(c.inputs, d.topic)
	} else {
		c.incomplete = true
	}
	table := Table{Topic: d.topic, Fields: c.fields(d.fields)}
	if d.where.Text != "" {
		var err error
		if table.Where, err = ParseFilter(d.where.Text, d.where.At); err != nil {
			c.keep(d.where.At, err)
		}
	}
	filled := map[string]Place{}
	for _, nested := range d.nests {
		if first, taken := filled[nested.as.Text]; taken && nested.as.Text != "" {
			c.add(nested.as.At, "the field %.60q already holds another nest (%s); give each its own name", nested.as.Text, first)
		} else {
			filled[nested.as.Text] = nested.as.At
		}
		table.Nests = append(table.Nests, c.nest(nested))
	}
	return table
}

func (c *checker) nest(d tableDraft) *Nest {
	switch {
	case len(d.as.Text) > longestPath:
		c.add(d.as.At, "the name %.40q… has %d bytes; the limit is %d", d.as.Text, len(d.as.Text), longestPath)
	case strings.Contains(d.as.Text, "."):
		c.add(d.as.At, "%q has a dot, but nested rows go in a top-level field; use a name such as %q", d.as.Text, strings.ReplaceAll(d.as.Text, ".", "_"))
	}
	nest := &Nest{Table: c.table(d), As: d.as, Lookup: d.lookup}
	for _, name := range c.atMost(mostPaths, d.on) {
		if path, ok := c.path(name); ok && c.distinct(path, nest.On) {
			nest.On = append(nest.On, path)
		}
	}
	var sorted []Path
	for _, name := range c.atMost(mostPaths, d.orderBy) {
		text, descending := strings.CutPrefix(name.Text, "-")
		if path, ok := c.valuePath(Name{text, name.At}, "a sort order"); ok && c.distinct(path, sorted) {
			sorted, nest.OrderBy = append(sorted, path), append(nest.OrderBy, Order{path, descending})
		}
	}
	for _, name := range c.atMost(mostPaths, d.id) {
		if path, ok := c.valuePath(name, "an id"); ok && c.distinct(path, nest.ID) {
			nest.ID = append(nest.ID, path)
		}
	}
	return nest
}

func (c *checker) fields(names []Name) (fields []Name) {
	seen := map[string]bool{}
	for _, name := range c.atMost(mostFields, names) {
		path, ok := c.valuePath(name, "a list of fields")
		switch {
		case !ok:
		case len(path.Names) > 1:
			c.add(name.At, "%#q is not a top-level field; keep all of %q, or write %s if the dot is part of its name",
				name.Text, path.Names[0], strings.Join(splitUnescaped(name.Text, '.'), `\.`))
		case seen[path.Names[0]]:
			c.add(name.At, "the field %q is listed twice; remove one", path.Names[0])
		default:
			seen[path.Names[0]] = true
			fields = append(fields, Name{path.Names[0], name.At})
		}
	}
	return fields
}

func (c *checker) atMost(limit int, names []Name) []Name {
	if len(names) > limit {
		c.add(names[limit].At, "the list has %d names; the limit is %d", len(names), limit)
		return nil
	}
	return names
}

func (c *checker) path(name Name) (Path, bool) {
	if c.full() {
		return Path{}, false
	}
	path, err := ParsePath(name.Text, name.At)
	if err != nil {
		c.keep(name.At, err)
	}
	return path, err == nil
}

func (c *checker) valuePath(name Name, user string) (Path, bool) {
	path, ok := c.path(name)
	if ok && path.InKey {
		c.add(name.At, "%s reads only the value, and %s is in the key; name a field of the value", user, path)
		return path, false
	}
	return path, ok
}

func (c *checker) distinct(path Path, earlier []Path) bool {
	for _, other := range earlier {
		whole, part := other, path
		if path.holds(other) {
			whole, part = path, other
		}
		switch {
		case part.holds(whole):
			c.add(path.At, "%s is listed twice; remove one", path)
		case whole.holds(part):
			c.add(path.At, "%s already holds %s; name either the whole or its parts", whole, part)
		default:
			continue
		}
		return false
	}
	return true
}

func (c *checker) sources(drafts []sourceDraft) map[string]Source {
	sources := map[string]Source{}
	var used []string
	for _, input := range c.inputs {
		if _, seen := sources[input.Text]; !seen {
			sources[input.Text], used = Source{}, append(used, input.Text)
		}
	}
	for _, d := range drafts {
		if c.full() {
			break
		}
		// With a table's topic in doubt, this may be the one that was meant.
		if _, ok := sources[d.topic.Text]; !ok && !c.incomplete {
			c.add(d.topic.At, "the join does not read the topic %.60q; %s", d.topic.Text, suggest.Fix(d.topic.Text, used))
		}
		if d.placeholder.Text != "" && d.debezium != nil && !*d.debezium {
			c.add(d.placeholder.At, "a placeholder is Debezium's, but debezium is false; remove one of them")
		}
		var keyFields []string
		for _, name := range d.keyFields {
			keyFields = append(keyFields, name.Text)
		}
		sources[d.topic.Text] = Source{
			KeyFields:   keyFields,
			Format:      c.oneOf(d.format, "format", "avro", "json"),
			KeyFormat:   c.oneOf(d.keyFormat, "key format", KeyFormats...),
			Debezium:    d.debezium,
			Placeholder: d.placeholder.Text,
		}
	}
	return sources
}

func (c *checker) oneOf(name Name, what string, valid ...string) string {
	if name.Text != "" && !slices.Contains(valid, name.Text) {
		c.add(name.At, "%.60q is not a %s; %s", name.Text, what, suggest.Fix(name.Text, valid))
	}
	return name.Text
}
