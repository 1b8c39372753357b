package oracle

import "github.com/weirstreams/weir/topology/ktable"

func foreignKeyInner(s *scene) table {
	return ktable.ForeignKeyJoin(s.table("left"), s.table("right"), "joined", ref, join)
}

var foreignPorts = map[string]port{
	"foreign-key-inner": asTable(func(s *scene) { emitTable(s, foreignKeyInner(s)) }),
	"foreign-key-left": asTable(func(s *scene) {
		emitTable(s, ktable.ForeignKeyLeftJoin(s.table("left"), s.table("right"), "joined", ref, leftJoin))
	}),
	"foreign-key-regroup-sum": asGroups(func(s *scene) { emitTable(s, regroupAndSum(foreignKeyInner(s))) }),
}
