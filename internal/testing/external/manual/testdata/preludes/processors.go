package manual

import (
	"context"

	"github.com/weirstreams/weir/topology"
)

type Order struct{}

var (
	readings topology.Stream[string, int64]
	orders   topology.Stream[string, Order]
	client   interface {
		Enrich(context.Context, Order) (Order, error)
	}
)
