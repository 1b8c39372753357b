package spec

import "go.yaml.in/yaml/v3"

const (
	deepestNest = 8 // levels below the parent
	mostNests   = 64
)

// The layout of the YAML file.
var (
	joinShape = shape{
		what:     "the join",
		example:  "{parent: orders, to: orders-full, children: [...]}",
		required: []string{"parent", "to"},
		optional: []string{"app_id", "fields", "where", "children", "lookups", "topics"},
		foreign: map[string]string{
			"topic": `name the top table's topic with "parent"`, "child": `list it under "children"`,
			"on": inANest, "as": inANest, "order_by": inANest, "id": inANest,
			"format": underTopics, "key_format": underTopics, "key_fields": underTopics, "debezium": underTopics,
		},
	}
	childShape = shape{
		what:     "a child",
		example:  "{topic: order_lines, on: order_id, as: lines}",
		required: []string{"topic", "on", "as"},
		optional: []string{"fields", "where", "order_by", "id", "children", "lookups"},
		foreign:  map[string]string{"to": atTheTop, "topics": atTheTop, "format": underTopics, "key_format": underTopics, "key_fields": underTopics, "debezium": underTopics},
	}
	lookupShape = shape{
		what:     "a lookup",
		example:  "{topic: products, on: product_id, as: product}",
		required: []string{"topic", "on", "as"},
		optional: []string{"fields", "where", "children", "lookups"},
		foreign: map[string]string{
			"order_by": forCollections, "id": forCollections,
			"to": atTheTop, "topics": atTheTop, "format": underTopics, "key_format": underTopics, "key_fields": underTopics, "debezium": underTopics,
		},
	}
	sourceShape = shape{
		what:     `an entry of "topics"`,
		example:  "orders: {format: avro}",
		optional: []string{"format", "key_format", "key_fields", "debezium", "placeholder"},
	}
)

const (
	inANest        = `indent it under an item of "children"`
	atTheTop       = "move it to the top level"
	underTopics    = `put it under the topic's name in "topics"`
	forCollections = `a lookup embeds one row, so remove it, or list the nest under "children"`
)

func (r *reader) join(root *yaml.Node) draft {
	keys := r.mapping(root, joinShape)
	d := draft{parent: r.table(keys, 0), to: r.text(keys["to"]), appID: r.text(keys["app_id"]), sources: r.sources(keys["topics"])}
	d.parent.topic = r.text(keys["parent"])
	d.partial = r.partial
	// After another mistake, that is the likelier reason for there being no nests.
	if len(d.parent.nests) == 0 && len(r.found) == 0 {
		r.add(r.at(root), "the join nests nothing; add children or lookups, as in children: [%s]", childShape.example)
	}
	return d
}

func (r *reader) table(keys map[string]entry, depth int) tableDraft {
	return tableDraft{
		topic: r.text(keys["topic"]), as: r.text(keys["as"]), where: r.condition(keys["where"]),
		fields: r.texts(keys["fields"]), on: r.texts(keys["on"]), orderBy: r.texts(keys["order_by"]), id: r.texts(keys["id"]),
		nests: append(r.nested(keys["children"], false, depth+1), r.nested(keys["lookups"], true, depth+1)...),
	}
}

func (r *reader) nested(e entry, lookup bool, depth int) (nests []tableDraft) {
	s := childShape
	if lookup {
		s = lookupShape
	}
	r.partial = r.partial || e.key != nil && e.value == nil // the key was misspelled
	for _, item := range r.items(e.value) {
		r.nests++
		if r.nests > mostNests {
			r.exceed(item, "the join passes the limit of %d children and lookups; split it into joins that read each other's output", mostNests)
		}
		if depth > deepestNest {
			r.exceed(item, "the join passes the limit of %d levels of nesting; split it, or look for an alias inside its own anchor", deepestNest)
		}
		if r.stopped() {
			break
		}
		nest := r.table(r.mapping(item, s), depth)
		nest.lookup = lookup
		nests = append(nests, nest)
	}
	return nests
}

func (r *reader) sources(topics entry) (sources []sourceDraft) {
	if isEmpty(topics.value) {
		return nil
	}
	if topics.value.Kind != yaml.MappingNode {
		r.add(r.at(topics.key), `"topics" must be a mapping, not %s; write it as topics: {%s}`, kindOf(topics.value), sourceShape.example)
		return nil
	}
	for _, e := range r.entries(topics.value) {
		var keys map[string]entry
		if !isEmpty(e.value) && !r.stopped() {
			keys = r.mapping(e.value, sourceShape)
		}
		sources = append(sources, sourceDraft{
			topic: Name{e.key.Value, r.at(e.key)}, format: r.text(keys["format"]), keyFormat: r.text(keys["key_format"]),
			debezium: r.boolean(keys["debezium"]), placeholder: r.text(keys["placeholder"]), keyFields: r.texts(keys["key_fields"]),
		})
	}
	return sources
}
