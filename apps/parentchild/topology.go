package main

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// styles are the three ways to write the job.
var styles = map[string]func(*topology.Builder, topics){
	"collect": collectStyle,
	"table":   tableStyle,
	"stream":  streamStyle,
}

// collectStyle is the one to copy. A child costs the same however large its
// family is, and the inputs may be partitioned in any way.
func collectStyle(b *topology.Builder, t topics) {
	children := ktable.From(b, t.children())
	byParent := ktable.GroupBy(children, "by-parent", t.ids(), parentOf)
	lists := ktable.Collect(byParent, "children-of")

	joinParents(b, t, lists)
}

// tableStyle is the usual way in Kafka Streams: a map of children for each
// parent, kept in a topic of its own. A changed map is written whole, and the
// parents must be partitioned as that topic is.
func tableStyle(b *topology.Builder, t topics) {
	childrenByParent := topology.NewTopic(t.prefix+"children-by-parent", t.ids(), t.childMaps())

	children := ktable.From(b, t.children())
	byParent := ktable.GroupBy(children, "by-parent", t.ids(), parentOf)
	ktable.To(ktable.Aggregate(byParent, "child-maps", t.childMaps(), noChildren, addChild, removeChild), childrenByParent)

	joinParents(b, t, ktable.MapValues(ktable.From(b, childrenByParent), sortedChildren))
}

// streamStyle treats each child record as an event. A stream has no memory of
// where a child was, so it cannot see one leave: a child that is moved, orphaned
// or deleted stays in its old family. Use it only for inserts and edits.
func streamStyle(b *topology.Builder, t topics) {
	children := kstream.From(b, t.children())
	byParent := kstream.GroupByKey(kstream.Rekey(children, t.ids(), parentOf), "by-parent")
	childMaps := kstream.Aggregate(byParent, "child-maps", t.childMaps(), noChildren, addChild)

	joinParents(b, t, ktable.MapValues(childMaps, sortedChildren))
}

func joinParents(b *topology.Builder, t topics, lists topology.Table[string, []Child]) {
	joinParent[ParentA](b, t, "a", lists)
	joinParent[ParentB](b, t, "b", lists)
	joinParent[ParentC](b, t, "c", lists)
}

// joinParent writes each parent of one type with its children, or with none.
func joinParent[P parent[P]](b *topology.Builder, t topics, kind string, lists topology.Table[string, []Child]) {
	schemaFile := "parent-" + kind + ".avsc"
	parents := ktable.From(b, topic[P](t, "parents-"+kind, schemaFile))
	families := ktable.LeftJoin(parents, lists, func(_ string, p P, children []Child, _ bool) (P, error) {
		return p.with(children), nil
	})
	ktable.To(families, topic[P](t, "families-"+kind, schemaFile))
}

func parentOf(_ string, c Child) (string, bool) {
	if c.ParentID == nil {
		return "", false
	}
	return *c.ParentID, true
}

func noChildren() map[string]Child { return map[string]Child{} }

func addChild(_ string, c Child, children map[string]Child) (map[string]Child, error) {
	children[c.ChildID] = c
	return children, nil
}

func removeChild(_ string, c Child, children map[string]Child) (map[string]Child, error) {
	delete(children, c.ChildID)
	return children, nil
}

func sortedChildren(_ string, children map[string]Child) ([]Child, error) {
	return slices.SortedFunc(maps.Values(children), func(a, b Child) int { return cmp.Compare(a.ChildID, b.ChildID) }), nil
}
