package nest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
)

// ErrTooEarly is wrapped by the error about a topic that does not yet show how it is written.
var ErrTooEarly = errors.New("has no record yet")

// A Plan is a join that has been checked against its topics.
type Plan struct {
	join    *spec.Join
	log     *slog.Logger
	topics  map[string]*record.Topic
	watches map[string]*watch // by topic
	tables  []*table          // owners first
	output  *output
	pins    map[string]string
	edits   *edits
}

// A Purpose is what a plan is prepared for.
type Purpose int

// The purposes.
const (
	ToPreview Purpose = iota
	ToRun
	ToResume // after a run has stopped with record.ErrUnordered
)

// Pins returns the choices that the plan has made, which are all once it has given its Topology.
func (p *Plan) Pins() map[string]string { return p.pins }

// Prepare reads a little of each topic, or all of one whose keys need an order, and reports all
// that does not fit. It writes nothing. Generations count from 1.
func Prepare(ctx context.Context, c *record.Cluster, join *spec.Join, generation int, purpose Purpose, log *slog.Logger) (*Plan, error) {
	p := &Plan{join: join, log: log, topics: map[string]*record.Topic{}, watches: map[string]*watch{}}
	var errs []error
	join.Parent.Walk(func(t *spec.Table) {
		if _, met := p.topics[t.Topic.Text]; !met {
			errs = append(errs, p.inspect(ctx, c, t.Topic))
		}
	})
	if mistakes := slices.DeleteFunc(slices.Clone(errs), func(err error) bool { return err == nil || errors.Is(err, ErrTooEarly) }); len(mistakes) > 0 {
		errs = mistakes
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	ordering := record.Ordering{Join: join, Generation: generation, Topics: p.topics, Running: purpose != ToPreview, Thorough: purpose == ToResume}
	if purpose == ToPreview {
		ordering.Most = PreviewRecords
	} else {
		ordering.Reading = func(topic string) {
			log.Info("reading a topic once, to learn the order of its keys' fields", "topic", topic)
		}
	}
	if err := ordering.Choose(ctx, c); err != nil {
		return nil, err
	}
	p.pins, p.edits = ordering.Pins, newEdits(join, ordering.Pins, ordering.Read)
	if _, err := p.compile(join.Parent); err != nil {
		return nil, err
	}
	var err error
	p.output, err = newOutput(ctx, c, p)
	return p, err
}

func (p *Plan) inspect(ctx context.Context, c *record.Cluster, name spec.Name) error {
	t, err := c.Inspect(ctx, name.Text, p.join.Sources[name.Text])
	p.topics[name.Text], p.watches[name.Text] = t, &watch{topic: t, log: p.log}
	switch {
	case errors.Is(err, record.ErrNoTopic):
		return name.At.Errorf("%w", err)
	case err != nil:
		return fmt.Errorf("%s: %w", name.At, err)
	case t.Keys == nil && len(t.Sample) > 0:
		return name.At.Errorf("the records of topic %q have no keys, so an update cannot be told from a new row; produce them with the row's id as the key", t.Name)
	case t.Format == "" || t.Format == "avro" && t.Type == nil:
		return fmt.Errorf("topic %q %w, and no schema; if it will be JSON, give that as its format", t.Name, ErrTooEarly)
	case t.Keys == nil && p.needsKeys(t.Name):
		return fmt.Errorf("topic %q %w that shows how its keys are written", t.Name, ErrTooEarly)
	}
	return nil
}

func (p *Plan) needsKeys(topic string) bool {
	needed := topic == p.join.Parent.Topic.Text
	p.join.Parent.Walk(func(owner *spec.Table) {
		for _, n := range owner.Nests {
			holder := n.Topic.Text
			if n.Lookup {
				holder = owner.Topic.Text
			}
			needed = needed || holder == topic && slices.ContainsFunc(n.On, func(on spec.Path) bool { return on.InKey && len(on.Names) > 0 })
		}
	})
	return needed
}

func (p *Plan) compile(given *spec.Table) (*table, error) {
	t := &table{index: len(p.tables), given: given, topic: p.topics[given.Topic.Text]}
	t.watch, p.tables = p.watches[t.topic.Name], append(p.tables, t)
	var err error
	t.keep, err = t.topic.Where(given.Where)
	if err == nil && given.Where != nil {
		for _, path := range given.Where.Paths {
			_, _ = t.watch.field(path) // which Where has checked
		}
	}
	errs := []error{err}
	for _, name := range given.Fields {
		if !slices.ContainsFunc(given.Nests, func(n *spec.Nest) bool { return n.As.Text == name.Text }) {
			f, err := t.watch.field(spec.Path{Names: []string{name.Text}, At: name.At})
			t.kept, errs = append(t.kept, f), append(errs, err)
		}
		t.fields = append(t.fields, name.Text)
	}
	for _, inner := range given.Nests {
		n := &nest{spec: inner}
		n.table, err = p.compile(&inner.Table)
		t.nests, errs = append(t.nests, n), append(errs, err, p.link(t, n))
		for _, term := range inner.OrderBy {
			f, err := n.watch.field(term.Path)
			n.order, errs = append(n.order, f), append(errs, err)
		}
	}
	return t, errors.Join(errs...)
}

// link refuses a foreign key that could match nothing, which would leave the join empty.
func (p *Plan) link(owner *table, n *nest) (err error) {
	holder, target, on := n.table, owner, n.spec.On
	if n.spec.Lookup {
		holder, target = target, holder
	}
	if n.ref, err = holder.topic.RefTo(target.topic, on); err != nil {
		return err
	}
	for _, path := range on {
		if !path.InKey {
			_, _ = holder.watch.field(path) // which RefTo has checked
		}
	}
	if from, to, unlike := n.ref.Unlike(holder.topic, target.topic); unlike {
		p.log.Warn("the first rows' foreign keys cannot match the first keys, as one side has numbers where the other has text; check the fields and their order",
			"at", on[0].At, "topic", holder.topic.Name, "foreign_key", from.String(), "other_topic", target.topic.Name, "key", to.String())
	}
	return nil
}
