package manual

import "github.com/weirstreams/weir/topology"

type (
	Order   struct{ Cents int64 }
	Payment struct{ Cents int64 }
	Sale    struct{ Units int64 }
	Price   struct{ Cents int64 }
	Outcome struct {
		Order Order
		Paid  bool
	}
)

var (
	orders   topology.Stream[string, Order]
	payments topology.Stream[string, Payment]
	sales    topology.Stream[string, Sale]
	prices   topology.Table[string, Price]
)
