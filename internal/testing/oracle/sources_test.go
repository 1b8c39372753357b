package oracle

import (
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

var sourcePorts = map[string]port{
	"stream-merge": asStream(func(s *scene) { s.emit(kstream.Merge(s.stream("left"), s.stream("right"))) }),
	"stream-global-inner": asStream(func(s *scene) {
		s.emit(kstream.JoinGlobal(s.stream("left"), ktable.Global(s.Builder, topic("right")), ref, join))
	}),
	"stream-global-left": asStream(func(s *scene) {
		s.emit(kstream.LeftJoinGlobal(s.stream("left"), ktable.Global(s.Builder, topic("right")), ref, leftJoin))
	}),
}
