package main

import (
	"strconv"

	"github.com/weirstreams/weir/apps/parentchild/schemas"
	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

type (
	child  = workload.Child
	family = workload.Family
	total  = workload.Total
)

func buildTopology(prefix string, registry *schemaregistry.Client) (*topology.Topology, error) {
	ids := avro.Of[string](registry)
	childSchema, err := schemas.FS.ReadFile("child.avsc")
	if err != nil {
		return nil, err
	}
	b := topology.New()
	children := kstream.From(b, topology.NewTopic(prefix+"children", ids, avro.Of[child](registry, avro.Schema(string(childSchema)))))

	lists := ktable.Collect(ktable.GroupBy(kstream.ToTable(children, "children"), "rows-by-parent", ids, parentOf), "children-of")
	for _, kind := range []string{"a", "b", "c"} {
		schema, err := schemas.FS.ReadFile("parent-" + kind + ".avsc")
		if err != nil {
			return nil, err
		}
		values := avro.Of[family](registry, avro.Schema(string(schema)))
		parents := ktable.From(b, topology.NewTopic(prefix+"parents-"+kind, ids, values))
		ktable.To(ktable.LeftJoin(parents, lists, withChildren), topology.NewTopic(prefix+"families-"+kind, ids, values))
	}

	sums := avro.Of[total](registry, avro.Schema(workload.TotalSchema))
	totals := kstream.Aggregate(kstream.GroupBy(children, "records-by-parent", ids, parentOf), "totals", sums, func() total { return total{} }, add)
	ktable.To(totals, topology.NewTopic(prefix+"totals", ids, sums), ktable.EveryUpdate())

	addSales(b, prefix)
	return b.Build()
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

func add(_ string, c child, t total) (total, error) {
	amount, err := strconv.ParseInt(c.OtherValue[:workload.AmountDigits], 16, 64)
	return total{Count: t.Count + 1, Sum: t.Sum + amount}, err
}
