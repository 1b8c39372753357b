package nest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
)

// An output writes families. It registers its schemas only as it first uses them, so a
// join that is refused at the start leaves nothing behind.
type output struct {
	plan    *Plan
	schemas *record.Schemas
	avro    bool

	shape *record.KeyShape
	keys  atomic.Pointer[record.KeyShape] // shape, once it has the output's schema id

	values *encoder // if they are Avro
}

func newOutput(ctx context.Context, c *record.Cluster, p *Plan) (o *output, err error) {
	o = &output{plan: p, schemas: &c.Schemas}
	o.avro = !slices.ContainsFunc(p.tables, func(t *table) bool { return t.topic.Format != "avro" })
	if o.avro {
		o.values = p.newEncoder(o.registerValues)
		if _, err = o.values.newest(ctx); err != nil {
			return nil, err
		}
	}

	// A key that was written in two ways would be two rows of a compacted topic, so the
	// way that the output has goes before the parent's.
	parent, to := p.tables[0].topic, p.join.To
	existing, err := c.Inspect(ctx, to.Text, spec.Source{KeyFormat: p.join.Sources[parent.Name].KeyFormat, Debezium: new(false)})
	switch {
	case errors.Is(err, record.ErrNoTopic) || err == nil && (existing.Keys == nil || existing.Extent.Offsets() == 0):
		o.shape, err = p.firstOutputKeys(parent)
		if err == nil && o.shape.Schema == nil {
			o.keys.Store(o.shape)
		}
		return o, err
	case err != nil:
		return nil, fmt.Errorf("cannot see how the output is written: %w", err)
	case len(existing.Keys.Names) != len(parent.Keys.Names):
		return nil, to.At.Errorf("the keys of topic %q have %d parts, and those of %q have %d; write to a new topic",
			to.Text, len(existing.Keys.Names), parent.Name, len(parent.Keys.Names))
	}
	if len(existing.Sample) > 0 && p.pins[outputRules(to.Text)] == "" && !slices.ContainsFunc(p.join.Parent.Nests, func(n *spec.Nest) bool {
		f, err := existing.Field(spec.Path{Names: []string{n.As.Text}})
		return err == nil && !f.Unseen(existing)
	}) {
		p.log.Warn("the output has rows that are not this join's families; check that it is the topic that you meant",
			"at", to.At, "topic", to.Text)
	}
	o.shape = existing.Keys.InOrder(parent.Keys.Names)
	o.keys.Store(o.shape)
	return o, nil
}

// firstOutputKeys pins the shape of a JSON key of several fields. Instances that start together
// could otherwise take it from parents that were written in different ways.
func (p *Plan) firstOutputKeys(parent *record.Topic) (*record.KeyShape, error) {
	shape, err := parent.LatestKeys()
	if err == nil && shape.Schema == nil && len(shape.Names) > 1 {
		what := fmt.Sprintf("the keys that topic %q gets from topic %q", p.join.To.Text, parent.Name)
		p.pins[what] = cmp.Or(p.pins[what], shape.Blank())
		shape, err = parent.ShapeOf([]byte(p.pins[what]))
	}
	if err != nil {
		return nil, err
	}
	return shape.InOrder(parent.Keys.Names), nil
}

var errOnlyWritten = errors.New("a join does not read its output")

type outputKeys struct{ *output }

func (outputKeys) Decode([]byte) (scalar.Key, error) { return "", errOnlyWritten }

func (o outputKeys) Append(dst []byte, key scalar.Key) ([]byte, error) {
	if o.keys.Load() == nil {
		id, err := o.registerKeys()
		if err != nil {
			return dst, err
		}
		o.keys.Store(o.shape.Under(id))
	}
	return o.keys.Load().Append(dst, key)
}

// registerKeys uses the parent's own text where it can, which gives the parent's id, and
// so keys with the same bytes.
func (o *output) registerKeys() (uint32, error) {
	schema, err := o.schemas.Registry.Schema(o.shape.Schema.Qualifier, o.shape.Schema.ID)
	if err == nil && len(schema.Referenced) > 0 {
		schema.Text, err = o.shape.Schema.Text()
	}
	if err != nil {
		return 0, err
	}
	return o.schemas.Registry.Register(o.plan.join.To.Text+"-key", sr.Schema{Schema: schema.Text})
}

type outputValues struct{ *output }

func (outputValues) Decode([]byte) (node, error) { return node{}, errOnlyWritten }

func (o outputValues) Append(dst []byte, family node) ([]byte, error) {
	if !o.avro {
		return o.plan.tables[0].appendJSON(dst, &family), nil
	}
	dst, _, err := o.values.append(dst, &family)
	return dst, err
}

func (o *output) registerValues(schema string) (uint32, error) {
	subject := o.plan.join.To.Text + "-value"
	id, err := o.schemas.Registry.Register(subject, sr.Schema{Schema: schema})
	if err == nil {
		o.plan.log.Info("writing with a schema", "subject", subject, "id", id)
	}
	return id, err
}
