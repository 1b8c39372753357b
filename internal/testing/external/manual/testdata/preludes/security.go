package manual

import "github.com/weirstreams/weir/topology"

var plan *topology.Topology
