package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/streams/admin"
)

// mostLayouts is far more than the producers of one topic have. It bounds a survey's memory.
const mostLayouts = 64

// A past is what a join's meta topic says of its earlier runs.
type past struct {
	pins      map[string]string
	inherited bool                       // the pins are the last generation's, and bind nothing
	topics    []string                   // that it has read, internal ones too
	read      map[string]map[int32]int64 // how far, if the join is to go on from a release that pinned nothing
}

// pinsInUse is in the pins of every join that has run with them.
const pinsInUse = "the order of keys"

// readPast finds nothing for one who only looks at a join, and may not read its meta topic.
func (c *Cluster) readPast(ctx context.Context, appID string, generation int, running bool) (past, error) {
	p := past{pins: map[string]string{pinsInUse: "pinned"}}
	if appID == "" {
		return p, nil
	}
	client, err := admin.Connect(ctx, c.admin)
	if err != nil {
		return p, err
	}
	defer client.Close()
	pinned, err := client.Pinned(ctx, appID, generation)
	switch {
	case errors.Is(err, kerr.TopicAuthorizationFailed) && !running:
		return p, nil
	case err != nil:
		return p, err
	case pinned.Pins[pinsInUse] != "":
		p.pins, p.inherited = pinned.Pins, pinned.Inherited
	case running:
		p.read = pinned.Positions
	}
	p.topics = slices.Sorted(maps.Keys(pinned.Positions))
	return p, nil
}

// A sighting is the oldest record that has a layout.
type sighting struct {
	layout
	time int64
	key  []byte
}

// sightings have distinct layouts, and the oldest comes first.
type sightings []sighting

func (s *sightings) add(l layout, r *kgo.Record) {
	time := r.Timestamp.UnixMilli()
	switch i := slices.IndexFunc(*s, func(seen sighting) bool { return slices.Equal(seen.names, l.names) }); {
	case i < 0 && len(*s) < mostLayouts:
		*s = append(*s, sighting{l, time, slices.Clone(r.Key)})
	case i >= 0 && time < (*s)[i].time:
		(*s)[i] = sighting{l, time, slices.Clone(r.Key)}
	default:
		return
	}
	slices.SortFunc(*s, func(a, b sighting) int { return cmp.Or(cmp.Compare(a.time, b.time), slices.Compare(a.names, b.names)) })
}

// differing returns the names of a layout whose parts an order would move, or nil.
func (s sightings) differing(order []string) []string {
	for _, seen := range s {
		if !seen.follows(order) {
			return seen.names
		}
	}
	return nil
}

// A survey has the layouts of several fields in a topic.
type survey struct {
	all          sightings
	stored       sightings // of the records that the join has read with no order pinned
	storedIsGone bool      // some of those were deleted
}

// survey ends early if the first layout has one field, unless it must be thorough.
func (o *Ordering) survey(ctx context.Context, t *Topic, layoutIn func(key, value []byte) (layout, error)) (s survey, err error) {
	read := o.past.read[t.Name]
	for partition, offset := range read {
		s.storedIsGone = s.storedIsGone || offset > 0 && t.Extent.Starts[partition] > 0
	}
	var records int64
	var fatal error
	err = o.cluster.Scan(ctx, t.Extent, func(r *kgo.Record) bool {
		records++
		l, err := layoutIn(r.Key, r.Value)
		switch {
		case IsRegistryError(err): // any other is the failure policy's matter
			fatal = fmt.Errorf("topic %q: %w", t.Name, err)
			return false
		case len(l.names) == 1 && len(s.all) == 0 && !o.Thorough:
			return false
		case len(l.names) > 1:
			if len(s.all) == 0 && o.Reading != nil {
				o.Reading(t.Name)
			}
			s.all.add(l, r)
			if r.Offset < read[r.Partition] {
				s.stored.add(l, r)
			}
		}
		return records != o.Most
	})
	return s, cmp.Or(fatal, err)
}

func (t *Topic) keyLayout(key, _ []byte) (layout, error) {
	if key == nil {
		return layout{}, nil
	}
	row, plain, err := t.keySchemas.readKey(key, t.source.KeyFormat)
	switch {
	case err != nil:
		return layout{}, err
	case plain != nil:
		return layout{names: []string{""}}, nil
	}
	return layoutOf(keyRoot(row)), nil
}

func (t *Topic) fieldLayout(f *Field, value []byte) (layout, error) {
	if value == nil {
		return layout{}, nil
	}
	row, _, err := t.read(value)
	if err != nil || row.Body == nil {
		return layout{}, err
	}
	return f.layoutIn(row), nil
}

// layoutIn has no names where the field is null.
func (f *Field) layoutIn(row Row) layout {
	at, _ := f.in(row)
	if at.scalar().Kind == scalar.Null {
		return layout{}
	}
	return layoutOf(at)
}

// sampledLayout is the first that the topic's sample shows.
func (f *Field) sampledLayout(t *Topic) (l layout) {
	for i := 0; i < len(t.Sample) && l.names == nil; i++ {
		l = f.layoutIn(t.Sample[i])
	}
	return l
}
