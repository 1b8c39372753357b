package manual

import (
	"context"
	"net/http"

	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
)

type (
	Child  struct{}
	Parent struct{}
)

var (
	ctx      context.Context
	brokers  []string
	plan     *topology.Topology
	app      *streams.App
	mux      *http.ServeMux
	families topology.Topic[string, Parent]
)
