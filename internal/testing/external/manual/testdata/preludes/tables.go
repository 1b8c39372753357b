package manual

import "github.com/weirstreams/weir/topology"

type (
	Order    struct{ CustomerID, Item string }
	Customer struct{ Address string }
	Label    struct{ Item, Address string }
	Position struct{}
)

var (
	orders    topology.Table[string, Order]
	customers topology.Table[string, Customer]
	positions topology.Table[string, Position]
	statuses  topology.Table[string, string]
	changes   topology.Topic[string, string]
)
