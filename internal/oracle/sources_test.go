package oracle

import "github.com/weirstreams/weir/topology/kstream"

var _ = register(map[string]port{
	"stream-merge": asStream(func(s *scene) { s.emit(kstream.Merge(s.stream("left"), s.stream("right"))) }),
})
