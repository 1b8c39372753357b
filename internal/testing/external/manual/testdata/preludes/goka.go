package manual

import "github.com/weirstreams/weir/topology"

var b *topology.Builder
