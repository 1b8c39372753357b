package manual

import "github.com/weirstreams/weir/topology"

type View struct{}

var (
	views     topology.Stream[string, View]
	lateViews topology.Topic[string, View]
)
