package main

import (
	"embed"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/topology"
)

// Child belongs to the parent that it names, or to none.
type Child struct {
	ChildID    string  `avro:"childId" json:"childId"`
	ParentID   *string `avro:"parentId" json:"parentId"`
	OtherValue string  `avro:"otherValue" json:"otherValue"`
}

// ParentA is one of three types of parent. In the input its Children are empty.
type ParentA struct {
	ParentID string  `avro:"parentId"`
	Name     string  `avro:"name"`
	Children []Child `avro:"children"`
}

// ParentB is another.
type ParentB struct {
	ParentID string  `avro:"parentId"`
	Amount   int64   `avro:"amount"`
	Children []Child `avro:"children"`
}

// ParentC is the third.
type ParentC struct {
	ParentID string  `avro:"parentId"`
	Active   bool    `avro:"active"`
	Children []Child `avro:"children"`
}

// A parent can make a copy of itself that has children.
type parent[P any] interface{ with(children []Child) P }

func (p ParentA) with(children []Child) ParentA { p.Children = children; return p }
func (p ParentB) with(children []Child) ParentB { p.Children = children; return p }
func (p ParentC) with(children []Child) ParentC { p.Children = children; return p }

// topics names the job's topics and gives them their serdes.
type topics struct {
	prefix   string
	registry *schemaregistry.Client
}

func (t topics) ids() serde.Serde[string] { return avro.Of[string](t.registry) }

func (t topics) children() topology.Topic[string, Child] {
	return topic[Child](t, "children", "child.avsc")
}

func (t topics) childMaps() serde.Serde[map[string]Child] {
	return avro.Of[map[string]Child](t.registry, avro.Schema(`{"type": "map", "values": `+schema("child.avsc")+`}`))
}

func topic[V any](t topics, name, schemaFile string) topology.Topic[string, V] {
	return topology.NewTopic(t.prefix+name, t.ids(), avro.Of[V](t.registry, avro.Schema(schema(schemaFile))))
}

//go:embed schemas/*.avsc
var schemas embed.FS

func schema(file string) string {
	text, err := schemas.ReadFile("schemas/" + file)
	if err != nil {
		panic(err) // the files are compiled in
	}
	return string(text)
}
