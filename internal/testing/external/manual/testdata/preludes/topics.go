package manual

import (
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

type (
	Order struct {
		ProductID, Region string
		Placed            time.Time
	}
	Product struct{ Price int64 }
	Priced  struct {
		Order Order
		Price int64
	}
)

var (
	b            *topology.Builder
	keys         serde.Serde[string]
	values       serde.Serde[Order]
	web, shop    topology.Topic[string, Order]
	productTopic topology.Topic[string, Product]
	orders       topology.Stream[string, Order]
)
