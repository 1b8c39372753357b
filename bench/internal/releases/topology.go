package main

import (
	"github.com/weirstreams/weir/apps/parentchild/schemas"
	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

type (
	child    = workload.Child
	family   = workload.Family
	lists    = topology.Table[string, []child]
	families = topology.Table[string, family]
)

// releases all write the same families, so that one checker serves them all.
var releases = map[string]func(job){
	"first": func(j job) {
		children := j.collect(j.children(), "by-parent", "children-of")
		j.eachKind(func(kind string, parents families) {
			j.write(ktable.LeftJoin(parents, children, withChildren), "", kind)
		})
	},
	"revision": func(j job) {
		children := j.collect(j.children(), "by-parent", "children-of")
		j.eachKind(func(kind string, parents families) {
			j.write(ktable.LeftJoin(parents, children, withChildren, topology.Revision(1)), "", kind)
		})
	},
	"other-output": func(j job) {
		first, second := j.collectTwice()
		j.eachKind(func(kind string, parents families) {
			j.write(ktable.LeftJoin(parents, first, withChildren), "", kind)
			j.write(ktable.LeftJoin(parents, second, withChildren), workload.CopyPrefix, kind)
		})
	},
	"same-output": func(j job) {
		first, second := j.collectTwice()
		j.eachKind(func(kind string, parents families) {
			j.write(ktable.LeftJoin(ktable.LeftJoin(parents, first, withChildren), second, withChildren), "", kind)
		})
	},
}

// A job declares steps on the workload's topics.
type job struct {
	builder  *topology.Builder
	prefix   string
	registry *schemaregistry.Client
}

func (j job) ids() serde.Serde[string] { return avro.Of[string](j.registry) }

func topic[V any](j job, name, schemaFile string) topology.Topic[string, V] {
	schema, err := schemas.FS.ReadFile(schemaFile)
	if err != nil {
		panic(err) // the files are compiled in
	}
	return topology.NewTopic(j.prefix+name, j.ids(), avro.Of[V](j.registry, avro.Schema(string(schema))))
}

func (j job) children() topology.Table[string, child] {
	return ktable.From(j.builder, topic[child](j, "children", "child.avsc"))
}

func (j job) collect(children topology.Table[string, child], grouping, store string) lists {
	return ktable.Collect(ktable.GroupBy(children, grouping, j.ids(), parentOf), store)
}

// collectTwice groups twice as well, so the second collection has to read the input again.
func (j job) collectTwice() (first, second lists) {
	children := j.children()
	return j.collect(children, "by-parent", "children-of"), j.collect(children, "again-by-parent", "children-again")
}

func (j job) eachKind(declare func(kind string, parents families)) {
	for _, kind := range []string{"a", "b", "c"} {
		declare(kind, ktable.From(j.builder, topic[family](j, "parents-"+kind, "parent-"+kind+".avsc")))
	}
}

func (j job) write(rows families, prefix, kind string) {
	ktable.To(rows, topic[family](j, prefix+"families-"+kind, "parent-"+kind+".avsc"))
}

func parentOf(_ string, c child) (string, bool) {
	if c.ParentID == nil {
		return "", false
	}
	return *c.ParentID, true
}

func withChildren(_ string, f family, children []child, _ bool) (family, error) {
	f.Children = children
	return f, nil
}
