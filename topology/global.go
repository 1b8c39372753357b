package topology

import "github.com/weirstreams/weir/internal/graph"

// A GlobalTable is a table of which every instance holds a whole copy, so that a
// stream can look up any of its keys. See ktable.Global.
type GlobalTable[K, V any] graph.Opaque[graph.Edge[K, V]]
