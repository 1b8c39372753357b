package record

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirstreams/weir/apps/weir/internal/spec"
)

// An Ordering chooses the order of the fields in a join's keys, and in its foreign keys that
// are records. A scalar.Key has no names, so what a join stores depends on that order, and
// the join's manifest pins it before anything is stored. Until it is pinned, it is:
//
//  1. the topic's key_fields;
//  2. the one order that all of the topic's keys have, which takes reading them all;
//  3. of several, the one that the names in the foreign keys agree with;
//  4. of several, the oldest, if no foreign key depends on it. Otherwise it is not known.
//
// The first release pinned nothing, and stored each key as it was written. Its stores are
// right, and are kept, if all that it has read is in one order.
//
// To sort the fields by name would need no pin. But it would change the stored keys, and
// the meaning of a foreign key that lists its fields in the order of the other side's key.
type Ordering struct {
	Join   *spec.Join
	Topics map[string]*Topic
	// Generation is 0 for the one that serves. A new one keeps the last one's orders, unless key_fields gives another.
	Generation int

	Running  bool  // the join is about to go on from what it has stored
	Thorough bool  // look for keys of several fields also where the first records have one
	Most     int64 // records to read of a topic, or 0 for all
	Reading  func(topic string)

	// Pins are set by Choose: those that the join has, and those that it should add.
	Pins map[string]string
	// Read is set too, to the topics that the generation has read, internal ones included.
	Read []string

	cluster *Cluster
	past    past
	links   []link
}

// A link is a foreign key, in the holder's rows, to the target's keys.
type link struct {
	holder, target *Topic
	on             []spec.Path
}

// Choose sets the orders in the topics. It comes before their keys are read or a Ref is made.
func (o *Ordering) Choose(ctx context.Context, c *Cluster) (err error) {
	o.cluster, o.Pins = c, map[string]string{}
	if o.past, err = c.readPast(ctx, o.Join.AppID, o.Generation, o.Running); err != nil {
		return err
	}
	maps.Copy(o.Pins, o.past.pins)
	o.Read = o.past.topics
	o.Join.Parent.Walk(func(owner *spec.Table) {
		for _, n := range owner.Nests {
			l := link{o.Topics[n.Topic.Text], o.Topics[owner.Topic.Text], n.On}
			if n.Lookup {
				l.holder, l.target = l.target, l.holder
			}
			o.links = append(o.links, l)
		}
	})
	for _, name := range slices.Sorted(maps.Keys(o.Topics)) {
		if err := o.orderKeys(ctx, o.Topics[name]); err != nil {
			return err
		}
	}
	for _, l := range o.links {
		for _, path := range l.on {
			if err := o.orderField(ctx, l, path); err != nil {
				return err
			}
		}
	}
	return nil
}

// pinned returns nil if the order is not.
func (o *Ordering) pinned(what string) (names []string, err error) {
	text, ok := o.Pins[what]
	switch {
	case !ok || json.Unmarshal([]byte(text), &names) == nil:
		return names, nil
	case o.past.inherited:
		delete(o.Pins, what)
		return nil, nil
	}
	return nil, fmt.Errorf("the manifest's order for %s is damaged; %s", what, o.startOver())
}

func (o *Ordering) pin(what string, names []string) {
	if names != nil {
		text, _ := json.Marshal(names) // strings always encode
		o.Pins[what] = string(text)
	}
}

func (o *Ordering) startOver() string {
	if o.Generation == 0 {
		return "run the join with a higher --generation, which builds it again from its inputs"
	}
	return fmt.Sprintf("run the join with --generation %d, which builds it again from its inputs", o.Generation+1)
}

func (o *Ordering) orderKeys(ctx context.Context, t *Topic) error {
	what, given := fmt.Sprintf("the keys of topic %q", t.Name), t.keyFields()
	names, err := o.pinned(what)
	if o.past.inherited && given != nil {
		names = nil
	}
	switch {
	case err != nil:
	case names != nil && given != nil && !slices.Equal(names, given) && o.Running:
		err = fmt.Errorf("the join has stored %s in the order %q, and key_fields is %q; correct that, or %s", what, names, given, o.startOver())
	case names == nil && (o.Thorough || given != nil || t.Keys == nil || len(t.Keys.Names) > 1):
		names, err = o.chooseForKeys(ctx, t, what)
	case given != nil:
		names = given
	}
	if err != nil {
		return err
	}
	o.pin(what, names)
	t.keyOrder = order{names: names, required: o.Running, matched: len(o.linksByPlace(t)) > 0}
	if t.Keys != nil {
		t.Keys = t.Keys.InOrder(names)
	}
	return nil
}

func (o *Ordering) chooseForKeys(ctx context.Context, t *Topic, what string) (names []string, err error) {
	s, err := o.survey(ctx, t, t.keyLayout)
	if err == nil && len(s.all) > 0 && t.Name == o.Join.Parent.Topic.Text {
		err = o.addOutput(ctx, t, &s)
	}
	if err != nil {
		return nil, err
	}
	names = t.keyFields()
	advice := fmt.Sprintf("give the order that `on` has them in as key_fields, for topic %q under `topics` in the join's file", t.Name)
	switch {
	case names != nil && len(s.all) > 0 && !slices.ContainsFunc(s.all, func(l sighting) bool { return sameNames(l.names, names) }):
		return nil, fmt.Errorf("key_fields is %q, and %s have the fields %q; correct it", names, what, s.all[0].names)
	case names != nil || len(s.all) == 0:
	case len(s.stored) > 0:
		names = s.stored[0].names
	case s.storedIsGone:
		return nil, fmt.Errorf("the records that show in which order the join has stored the fields of %s were deleted; %s", what, advice)
	case s.all.differing(s.all[0].names) == nil || len(o.linksByPlace(t)) == 0:
		names = s.all[0].names
	default:
		if names = o.namedByLinks(t, s.all); names == nil {
			return nil, fmt.Errorf("%s have their fields both as %q and as %q, and the names in `on` do not say which is meant; %s",
				what, s.all[0].names, s.all.differing(s.all[0].names), advice)
		}
	}
	if i := slices.IndexFunc(s.all, func(l sighting) bool { return l.key != nil && slices.Equal(l.names, names) }); i >= 0 && (t.Keys == nil || len(t.Keys.Names) == len(names)) {
		t.Keys, err = t.ShapeOf(s.all[i].key)
	}
	return names, errors.Join(err, o.checkStored(s, what, names))
}

func sameNames(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

func (o *Ordering) checkStored(s survey, what string, names []string) error {
	if other := s.stored.differing(names); other != nil {
		return fmt.Errorf("an earlier release took %s with the fields %q for ones with %q, so its families may be wrong; %s", what, other, names, o.startOver())
	}
	return nil
}

// addOutput counts the output's keys among the parents', whose order they keep after those have gone.
func (o *Ordering) addOutput(ctx context.Context, parent *Topic, s *survey) error {
	out, err := o.cluster.Inspect(ctx, o.Join.To.Text, spec.Source{KeyFormat: parent.source.KeyFormat, Debezium: new(false)})
	switch {
	case errors.Is(err, ErrNoTopic):
		return nil
	case err != nil:
		return fmt.Errorf("cannot see how the output is written: %w", err)
	case out.Keys == nil || out.Extent.Offsets() == 0 || !sameNames(out.Keys.Names, s.all[0].names):
		return nil
	}
	l := sighting{layout: layout{names: out.Keys.Names}}
	s.all = append(s.all, l)
	if len(s.stored) > 0 || s.storedIsGone {
		s.stored = append(s.stored, l)
	}
	return nil
}

// linksByPlace returns the links whose matches depend on the order of a topic's key fields.
func (o *Ordering) linksByPlace(t *Topic) []link {
	return slices.DeleteFunc(slices.Clone(o.links), func(l link) bool {
		takesSeveral := func(path spec.Path) bool {
			return path.InKey && (t.Keys == nil || !slices.Contains(t.Keys.Names, t.inKey(strings.Join(path.Names, "."))))
		}
		return l.target != t && (l.holder != t || !slices.ContainsFunc(l.on, takesSeveral))
	})
}

// namedByLinks returns the order that the foreign keys have, if the names in each show which
// field is which. Where they cannot all agree, RefTo says how to write them.
func (o *Ordering) namedByLinks(t *Topic, seen sightings) []string {
	shape, best, most := t.Keys, []string(nil), -1
	defer func() { t.Keys = shape }()
	for _, candidate := range seen {
		t.Keys = &KeyShape{Names: candidate.names}
		agreeing := 0
		for _, l := range o.linksByPlace(t) {
			given, ordered := l.byName()
			if ordered == nil {
				agreeing = -1
				break
			}
			if slices.Equal(given, ordered) {
				agreeing++
			}
		}
		if agreeing > most {
			best, most = candidate.names, agreeing
		}
	}
	return best
}

// byName returns the paths of the foreign key's parts, and those in the order of the target's
// keys if their names show it.
func (l link) byName() (given, ordered []string) {
	ref, err := l.holder.ref(l.on)
	if err != nil || l.target.Keys == nil { // the join's own checks report a mistake
		return nil, nil
	}
	given, _ = ref.leaves(l.holder)
	if ordered, ok := inOrderOf(l.target.Keys.Names, given); ok {
		return given, ordered
	}
	return given, nil
}

// orderField is for one of the paths of a foreign key, which may lead to a record.
func (o *Ordering) orderField(ctx context.Context, l link, path spec.Path) error {
	t := l.holder
	f, err := t.Field(path)
	if err != nil || path.InKey {
		return nil //nolint:nilerr // the join's own checks report a mistake
	}
	what := fmt.Sprintf("the foreign keys in field %s of topic %q", path, t.Name)
	names, err := o.pinned(what)
	if names == nil && err == nil && (o.Thorough || len(f.sampledLayout(t).names) != 1) {
		names, err = o.chooseForField(ctx, l, path, f, what)
	}
	o.pin(what, names)
	t.fieldOrders[path.String()] = order{names: names, required: o.Running, matched: true}
	return err
}

func (o *Ordering) chooseForField(ctx context.Context, l link, path spec.Path, f *Field, what string) (names []string, err error) {
	t := l.holder
	s, err := o.survey(ctx, t, func(_, value []byte) (layout, error) { return t.fieldLayout(f, value) })
	if err != nil || len(s.all) == 0 {
		return nil, err
	}
	oldest := slices.Concat(s.stored, s.all)[0].names
	t.fieldOrders[path.String()] = order{names: oldest}
	_, ordered := l.byName()
	for _, leaf := range ordered {
		if name, ok := strings.CutPrefix(leaf, path.String()+"."); ok {
			names = append(names, name)
		}
	}
	if names == nil {
		names = oldest
		if other := s.all.differing(names); other != nil && len(s.stored) == 0 {
			return nil, path.At.Errorf("%s have their fields both as %q and as %q, and those names do not say which is which in the keys of topic %q; list each in `on`, in the order of those keys, as %s.%s",
				what, names, other, l.target.Name, path, names[0])
		}
	}
	return names, o.checkStored(s, what, names)
}
