package manual

import "github.com/weirstreams/weir/topology"

type Family struct{}

var (
	families topology.Table[string, Family]
	total    func(string, Family) (int64, error)
)
