package manual

import "github.com/weirstreams/weir/serde/schemaregistry"

var registry *schemaregistry.Client
