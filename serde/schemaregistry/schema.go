package schemaregistry

import (
	"slices"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde/internal/registry"
)

// A Schema is one that a registry holds. This type and the methods that give it are for
// a serde of your own: their errors wrap serde.ErrUnavailable or serde.ErrMisconfigured
// where they should, so it can return them as they are. Like a serde's methods they take
// no context; [Timeout] and [ReplicaLag] bound their wait.
type Schema struct {
	ID   uint32
	Type sr.SchemaType
	Text string

	// Qualifier is the subject to ask for the ID with, outside the record's topic. It is
	// empty unless the schema is in another of the registry's contexts than the client.
	Qualifier string

	// Referenced holds the texts that an Avro schema refers to, each after those that it needs.
	Referenced []string
}

// Schema returns the schema that an id names in the records of a subject, such as
// "orders-value", and asks the registry only the first time. Each of a registry's contexts
// has its own ids, and the subject selects among them. An empty one selects the client's own.
func (c *Client) Schema(subject string, id uint32) (Schema, error) {
	r := (*registry.Registry)(c)
	if err := r.Err(); err != nil {
		return Schema{}, registry.Misconfigured(err)
	}
	w, err := r.Writer(subject, id)
	if err != nil {
		return Schema{}, err
	}
	return Schema{ID: id, Type: w.Type, Text: w.Text, Qualifier: w.Qualifier, Referenced: slices.Clone(w.Referenced)}, nil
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
	w, err := r.Registrar().Resolve(registry.Entry{
		Subject: subject, Type: schema.Type,
		Exact: func(subject string) (uint32, error) { return r.Registrar().ID(subject, schema) },
		Same: func(w *registry.Writer) bool {
			return len(schema.References) == 0 && len(w.Referenced) == 0 && (w.Text == schema.Schema || registry.SameJSON(w.Text, schema.Schema))
		},
	})
	if err != nil {
		return 0, err
	}
	return w.ID, nil
}

// AutoRegisters reports whether the client adds the schemas that subjects lack.
func (c *Client) AutoRegisters() bool { return (*registry.Registry)(c).Registers() }

// Subjects returns those of the client's own context that start with a prefix, in order.
func (c *Client) Subjects(prefix string) ([]string, error) {
	r := (*registry.Registry)(c)
	if err := r.Err(); err != nil {
		return nil, registry.Misconfigured(err)
	}
	return r.Subjects(prefix)
}

// Delete soft-deletes a subject, so that its ids still give their schemas and it takes any
// schema next. A subject that is missing is no error.
func (c *Client) Delete(subject string) error {
	r := (*registry.Registry)(c)
	if err := r.Err(); err != nil {
		return registry.Misconfigured(err)
	}
	return r.Delete(subject)
}
