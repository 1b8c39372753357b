package manual

import "github.com/weirstreams/weir/streams"

var config streams.Config
