package manual

import (
	"net/http"

	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
)

var (
	plan   *topology.Topology
	config streams.Config
	mux    *http.ServeMux
)
