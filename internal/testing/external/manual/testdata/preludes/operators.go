package manual

import "github.com/weirstreams/weir/topology"

var (
	visits     topology.Table[topology.Windowed[string], int64]
	visitsByID topology.Topic[string, int64]
)
