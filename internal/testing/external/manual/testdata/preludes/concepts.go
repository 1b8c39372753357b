package manual

import "github.com/weirstreams/weir/topology"

var (
	plan   *topology.Topology
	lines  topology.Topic[string, string]
	counts topology.Topic[string, int64]
)
