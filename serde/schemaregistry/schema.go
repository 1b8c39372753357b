package schemaregistry

import (
	"slices"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde/internal/registry"
)

// A Schema is one that a registry holds. This type and the methods that give it are for
// a serde of your own: their errors wrap serde.ErrUnavailable or serde.ErrMisconfigured
// where they should, so it can return them as they are. Like a serde's methods they take
// no context; [Timeout] bounds their wait.
type Schema struct {
	ID   uint32
	Type sr.SchemaType
	Text string

	// Referenced holds the texts that an Avro schema refers to, each after those that it needs.
	Referenced []string
}

// Schema returns the schema with an id, and asks the registry only the first time.
func (c *Client) Schema(id uint32) (Schema, error) {
	r := (*registry.Registry)(c)
	if err := r.Err(); err != nil {
		return Schema{}, registry.Misconfigured(err)
	}
	w, err := r.Writer(id)
	if err != nil {
		return Schema{}, err
	}
	return Schema{ID: id, Type: w.Type, Text: w.Text, Referenced: slices.Clone(w.Referenced)}, nil
}

// Versions returns the schema ids that a subject has now, oldest first, or none if there
// is no such subject.
func (c *Client) Versions(subject string) ([]uint32, error) {
	r := (*registry.Registry)(c)
	if err := r.Err(); err != nil {
		return nil, registry.Misconfigured(err)
	}
	return r.IDs(subject)
}

// Register returns the id of a schema under a subject. It adds the schema if the subject
// lacks it, unless the client has [NoAutoRegister].
func (c *Client) Register(subject string, schema sr.Schema) (uint32, error) {
	r := (*registry.Registry)(c)
	if err := r.Err(); err != nil {
		return 0, registry.Misconfigured(err)
	}
	return r.ID(subject, schema)
}
