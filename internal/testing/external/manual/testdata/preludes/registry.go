package manual

import "github.com/weirstreams/weir/serde/schemaregistry"

type Product struct{}

var (
	registry                   *schemaregistry.Client
	priceSchema, productSchema string
)
