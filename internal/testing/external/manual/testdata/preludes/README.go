package manual

import (
	"context"

	"github.com/weirstreams/weir/serde/schemaregistry"
)

type (
	Child  struct{ ParentID string }
	Parent struct{ Children []Child }
)

var (
	ctx      context.Context
	brokers  []string
	registry *schemaregistry.Client
)
