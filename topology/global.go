package topology

import "github.com/weirstreams/weir/internal/plan"

// A GlobalTable is a table of which every instance holds a whole copy, so that a
// stream can look up any of its keys. See ktable.Global.
type GlobalTable[K, V any] plan.Opaque[plan.Edge[K, V]]
