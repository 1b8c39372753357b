package oracle

import (
	"fmt"
	"strings"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// asGroups is for a table of groups, of which Kafka Streams keeps an empty one at 0.
func asGroups(build func(*scene)) port {
	return port{build: build, table: true, judge: sameRows(func(v string) *string { return unless(v == "0", v) })}
}

func sum(groups ktable.Grouped[string, string], amount func(string) int64) topology.Table[string, int64] {
	return ktable.Aggregate(groups, "sums", serde.Int64(), func() int64 { return 0 },
		func(_, v string, total int64) (int64, error) { return total + amount(v), nil },
		func(_, v string, total int64) (int64, error) { return total - amount(v), nil })
}

func regroupAndSum(joined table) topology.Table[string, int64] {
	groups := ktable.GroupBy(ktable.WithValueSerde(joined, serde.String()), "groups", serde.String(),
		func(_, v string) (string, bool) { return fmt.Sprint("G", digit(v)%3), true })
	return sum(groups, func(v string) int64 {
		left, _, _ := strings.Cut(v, "+")
		return digit(left)
	})
}

func parentChild(s *scene) {
	children := ktable.MapValues(s.table("children"), func(k, v string) (string, error) { return v[:1] + k + v[1:], nil })
	lists := ktable.Collect(ktable.GroupBy(ktable.WithValueSerde(children, serde.String()), "by-parent", serde.String(), ref), "lists")
	emitTable(s, ktable.LeftJoin(s.table("parents"), lists, func(key, parent string, list []string, has bool) (string, error) {
		var names []string
		for _, child := range list {
			names = append(names, child[1:])
		}
		return leftJoin(key, parent, strings.Join(names, ","), has)
	}))
}

func basicPorts() map[string]port {
	byKey := func(s *scene) kstream.Grouped[string, string] { return kstream.GroupByKey(s.stream("in"), "by-key") }
	byRef := func(s *scene) ktable.Grouped[string, string] {
		return ktable.GroupBy(s.table("in"), "by-ref", serde.String(), ref)
	}
	return map[string]port{
		"stream-filter": asStream(func(s *scene) {
			s.emit(whole(s.stream("in"), func(e event) []event {
				if digit(e.Value) < s.params["min"] {
					return nil
				}
				return []event{e}
			}))
		}),
		"stream-map": asStream(func(s *scene) {
			s.emit(whole(s.stream("in"), func(e event) []event {
				return []event{{Key: e.Value, Value: e.Key, NullKey: e.NullValue, NullValue: e.NullKey}}
			}))
		}),
		"stream-flatmap": asStream(func(s *scene) {
			s.emit(kstream.FlatMap(s.stream("in"), func(k, v string) (pairs []topology.Pair[string, string], _ error) {
				if k == "" {
					k = "null"
				}
				for i := range digit(v) % s.params["mod"] {
					pairs = append(pairs, topology.Pair[string, string]{Key: fmt.Sprint(k, i), Value: v})
				}
				return pairs, nil
			}))
		}),
		"stream-count": asTable(func(s *scene) { emitTable(s, kstream.Count(byKey(s), "counts")) }),
		"stream-reduce": asTable(func(s *scene) {
			emitTable(s, kstream.Reduce(byKey(s), "texts", func(_, text, v string) (string, error) { return text + v, nil }))
		}),
		"stream-aggregate": asTable(func(s *scene) {
			emitTable(s, kstream.Aggregate(kstream.GroupBy(s.stream("in"), "by-ref", serde.String(), ref), "sums", serde.Int64(),
				func() int64 { return s.params["init"] }, func(_, v string, total int64) (int64, error) { return total + digit(v), nil }))
		}),
		"to-table": asTable(func(s *scene) { emitTable(s, kstream.ToTable(s.stream("in"), "latest")) }),
		"table-filter": asTable(func(s *scene) {
			emitTable(s, ktable.Filter(s.table("in"), func(_, v string) bool { return digit(v) >= s.params["min"] }))
		}),
		"table-mapvalues": asTable(func(s *scene) {
			emitTable(s, ktable.MapValues(s.table("in"), func(_, v string) (int64, error) { return digit(v) * s.params["times"], nil }))
		}),
		"table-group-count": asGroups(func(s *scene) { emitTable(s, ktable.Count(byRef(s), "counts")) }),
		"table-group-sum":   asGroups(func(s *scene) { emitTable(s, sum(byRef(s), digit)) }),
		"table-table-inner": asTable(func(s *scene) { emitTable(s, ktable.Join(s.table("left"), s.table("right"), join)) }),
		"table-table-left":  asTable(func(s *scene) { emitTable(s, ktable.LeftJoin(s.table("left"), s.table("right"), leftJoin)) }),
		"table-table-outer": asTable(func(s *scene) { emitTable(s, ktable.OuterJoin(s.table("left"), s.table("right"), outerJoin)) }),
		"join-regroup-sum":  asGroups(func(s *scene) { emitTable(s, regroupAndSum(ktable.Join(s.table("left"), s.table("right"), join))) }),
		"parent-child": {build: parentChild, table: true, judge: sameRows(func(v string) *string {
			if strings.HasSuffix(v, "+") {
				v += "null" // Kafka Streams has an empty list for a parent that lost its last child
			}
			return &v
		})},
	}
}
