package verify

import (
	"context"
	"errors"
	"slices"

	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
)

// A nest is a table at one place in the join. The parents are one too, with no owner.
type nest struct {
	spec  *spec.Nest
	input *table
	nests []*nest

	as      string          // as the owner's table names it
	fields  map[string]bool // nil keeps all
	keep    func(record.Row) (bool, error)
	on      *record.Ref
	orderBy []*record.Field

	shown    shown
	identity identity
	equality equality
	report   NestReport
}

// A planner finds the tables and the nests of a join.
type planner struct {
	cluster *record.Cluster
	tables  []*table // the output last
	nests   []*nest  // the parents first
}

func (p *planner) plan(ctx context.Context, join *spec.Join) (root *nest, output *table, err error) {
	if err := p.orderKeys(ctx, join); err != nil {
		return nil, nil, err
	}
	if root, err = p.planNest(ctx, join, &spec.Nest{Table: *join.Parent}, nil); err != nil {
		return nil, nil, err
	}
	source := spec.Source{KeyFormat: join.Sources[join.Parent.Topic.Text].KeyFormat, Debezium: new(false)}
	if output, err = p.table(ctx, join.To, source); err != nil {
		return nil, nil, err
	}
	output.report.Output = true
	output.KeyedLike(root.input.Topic)
	return root, output, nil
}

// orderKeys has the inputs' keys read as the join reads them.
func (p *planner) orderKeys(ctx context.Context, join *spec.Join) (err error) {
	ordering := record.Ordering{Join: join, Topics: map[string]*record.Topic{}}
	join.Parent.Walk(func(s *spec.Table) {
		if err == nil {
			_, err = p.table(ctx, s.Topic, join.Sources[s.Topic.Text])
		}
	})
	if err != nil {
		return err
	}
	for _, t := range p.tables {
		ordering.Topics[t.Name] = t.Topic
	}
	return ordering.Choose(ctx, p.cluster)
}

// table gives the same one for a topic that is in several nests, so it is read once.
func (p *planner) table(ctx context.Context, name spec.Name, source spec.Source) (*table, error) {
	if i := slices.IndexFunc(p.tables, func(t *table) bool { return t.Name == name.Text }); i >= 0 {
		return p.tables[i], nil
	}
	topic, err := p.cluster.Inspect(ctx, name.Text, source)
	if errors.Is(err, record.ErrNoTopic) {
		return nil, name.At.Errorf("%w", err)
	} else if err != nil {
		return nil, err
	}
	t := &table{Topic: topic, report: TopicReport{Name: name.Text, Examples: []Finding{}}}
	p.tables = append(p.tables, t)
	return t, nil
}

func (p *planner) planNest(ctx context.Context, join *spec.Join, s *spec.Nest, owner *nest) (n *nest, err error) {
	n = &nest{spec: s, report: NestReport{Name: s.Topic.Text, Role: Parents, Topic: s.Topic.Text, Examples: []Finding{}}}
	p.nests = append(p.nests, n)
	if n.input, err = p.table(ctx, s.Topic, join.Sources[s.Topic.Text]); err != nil {
		return nil, err
	}
	if err := n.bind(owner); err != nil {
		return nil, err
	}
	for _, inner := range s.Nests {
		nested, err := p.planNest(ctx, join, inner, n)
		if err != nil {
			return nil, err
		}
		n.nests = append(n.nests, nested)
	}
	return n, nil
}

// bind finds the fields that the nest names.
func (n *nest) bind(owner *nest) (err error) {
	if owner != nil {
		n.as, n.report.Name = owner.input.Holder(n.spec), owner.report.Name+"."+n.spec.As.Text
		holder, target := n.input, owner.input
		n.report.Role = Children
		if n.spec.Lookup {
			holder, target, n.report.Role = target, holder, Lookups
		}
		if n.on, err = holder.RefTo(target.Topic, n.spec.On); err != nil {
			return err
		}
		holder.needed = append(holder.needed, slices.DeleteFunc(slices.Clone(n.spec.On), func(path spec.Path) bool { return path.InKey })...)
	}
	if len(n.spec.Fields) > 0 {
		n.fields = map[string]bool{}
	}
	for _, name := range n.spec.Fields {
		filled := slices.ContainsFunc(n.spec.Nests, func(inner *spec.Nest) bool { return inner.As.Text == name.Text })
		if filled {
			continue
		}
		path := spec.Path{Names: []string{name.Text}, At: name.At}
		if _, err := n.input.Field(path); err != nil {
			return err
		}
		n.input.needed = append(n.input.needed, path)
		n.fields[n.input.current(name.Text)] = true
	}
	for _, order := range n.spec.OrderBy {
		field, err := n.input.Field(order.Path)
		if err != nil {
			return err
		}
		n.orderBy, n.input.needed = append(n.orderBy, field), append(n.input.needed, order.Path)
	}
	for _, path := range n.spec.ID {
		if _, err := n.input.Field(path); err != nil {
			return err
		}
	}
	if n.spec.Where != nil {
		n.input.needed = append(n.input.needed, n.spec.Where.Paths...)
	}
	n.keep, err = n.input.Where(n.spec.Where)
	return err
}

// fills reports whether a field of the nest's rows gets other rows.
func (n *nest) fills(name string) bool {
	return slices.ContainsFunc(n.nests, func(inner *nest) bool { return inner.as == name })
}

// keeps reports whether the join takes a field over from the nest's rows.
func (n *nest) keeps(name string) bool { return (n.fields == nil || n.fields[name]) && !n.fills(name) }
