package nest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
	"github.com/weirstreams/weir/streams"
)

const (
	previewFamilies = 3

	// PreviewRecords is how much of each topic a preview reads.
	PreviewRecords = 2_000_000
)

// A Preview shows what a join would do.
type Preview struct {
	Steps    []Step          `json:"steps"`
	To       string          `json:"to"`
	Format   string          `json:"format"`
	Schema   json.RawMessage `json:"schema,omitempty"`
	Families []Family        `json:"families"`

	// Partial names the topics that were too long to read whole.
	Partial []string `json:"partial,omitempty"`

	// Skipped counts the records that the failure policy would pass over.
	Skipped int64 `json:"skipped,omitempty"`
}

// A Step is a table of the join. Depth is 0 for the parent.
type Step struct {
	Depth    int      `json:"depth"`
	Topic    string   `json:"topic"`
	Format   string   `json:"format"`
	Debezium bool     `json:"debezium,omitempty"`
	Kind     string   `json:"kind"` // parent, collection or lookup
	As       string   `json:"as,omitempty"`
	On       []string `json:"on,omitempty"`
	Fields   []string `json:"fields,omitempty"`
	Where    string   `json:"where,omitempty"`
	OrderBy  []string `json:"orderBy,omitempty"`
}

// A Family is a record of the output, as plain JSON.
type Family struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
}

// Preview builds the families of the first few parents. It calls progress for each record read.
func (p *Plan) Preview(ctx context.Context, c *record.Cluster, policy streams.FailurePolicy, progress func()) (*Preview, error) {
	v := &previewer{cluster: c, policy: policy, progress: progress, Preview: Preview{To: p.join.To.Text, Format: "json", Families: []Family{}}}
	parent := p.tables[0]
	v.describe(parent, p.join.Parent.Where, Step{Kind: "parent"})

	families, err := v.load(ctx, parent, nil, func(key scalar.Key, _ record.Row, have map[scalar.Key]node) bool {
		_, had := have[key]
		return had || len(have) < previewFamilies
	})
	if err != nil {
		return nil, err
	}
	values := p.newEncoder(func(string) (uint32, error) { return 0, nil })
	for _, key := range slices.Sorted(maps.Keys(families)) {
		family := families[key]
		if !p.output.avro {
			v.Families = append(v.Families, Family{key.String(), parent.appendJSON(nil, &family)})
			continue
		}
		framed, used, err := values.append(nil, &family)
		if err != nil {
			return nil, err
		}
		value, _ := avroconv.AppendJSON(nil, used.root, framed[record.HeaderSize:])
		v.Families = append(v.Families, Family{key.String(), value})
	}
	if p.output.avro {
		newest, err := values.newest(ctx)
		if err != nil {
			return nil, err
		}
		v.Format, v.Schema = "avro", json.RawMessage(newest.text)
	}
	return &v.Preview, nil
}

type previewer struct {
	Preview
	cluster  *record.Cluster
	policy   streams.FailurePolicy
	progress func()
}

func (v *previewer) describe(t *table, where *spec.Filter, s Step) {
	if where != nil {
		s.Where = where.Text
	}
	s.Topic, s.Format, s.Debezium, s.Fields = t.topic.Name, t.topic.Format, t.topic.Debezium, t.fields
	v.Steps = append(v.Steps, s)
	for _, n := range t.nests {
		inner := Step{Depth: s.Depth + 1, Kind: "collection", As: n.spec.As.Text}
		if n.spec.Lookup {
			inner.Kind = "lookup"
		}
		for _, path := range n.spec.On {
			inner.On = append(inner.On, path.String())
		}
		for _, term := range n.spec.OrderBy {
			inner.OrderBy = append(inner.OrderBy, map[bool]string{true: "-"}[term.Descending]+term.String())
		}
		v.describe(n.table, n.spec.Where, inner)
	}
}

type wanted func(key scalar.Key, row record.Row, have map[scalar.Key]node) bool

// load returns some rows of a table, with all that is nested in them.
func (v *previewer) load(ctx context.Context, t *table, within *nest, want wanted) (map[scalar.Key]node, error) {
	owners, err := v.scan(ctx, t, within, want)
	for i := 0; i < len(t.nests) && err == nil; i++ {
		n := t.nests[i]
		ref := func(key scalar.Key, row record.Row) scalar.Key {
			to, _, _ := n.ref.Of(key, row) // admit has seen it succeed
			return to
		}
		// Each owner's part is filed under its own key, or for a lookup under the one that it refers to.
		filedUnder, parts := map[scalar.Key]scalar.Key{}, map[scalar.Key][]node{}
		for key, owner := range owners {
			filedUnder[key] = key
			if n.spec.Lookup {
				filedUnder[key] = ref(key, owner.Row)
			}
			parts[filedUnder[key]] = nil
		}
		if n.spec.Lookup {
			ref = func(key scalar.Key, _ record.Row) scalar.Key { return key }
		}
		var inner map[scalar.Key]node
		inner, err = v.load(ctx, n.table, n, func(key scalar.Key, row record.Row, _ map[scalar.Key]node) bool {
			to := ref(key, row)
			_, ok := parts[to]
			return ok && to != ""
		})
		for _, key := range slices.Sorted(maps.Keys(inner)) {
			to := ref(key, inner[key].Row)
			parts[to] = append(parts[to], inner[key])
		}
		for key, owner := range owners {
			owners[key] = owner.with(len(t.nests), i, parts[filedUnder[key]])
		}
	}
	return owners, err
}

func (v *previewer) scan(ctx context.Context, t *table, within *nest, want wanted) (map[scalar.Key]node, error) {
	have, placeholders := map[scalar.Key]node{}, t.topic.Placeholders()
	take := func(r *kgo.Record) error {
		key, err := t.topic.Key(r.Key)
		var n node
		if err == nil && r.Value != nil {
			n, err = inputRows{watch: t.watch}.Decode(r.Value)
		}
		if err != nil {
			return v.unlessSkipped(err, v.policy.Undecodable)
		}
		if n.Body != nil && t.topic.Debezium {
			n.Row, _, err = placeholders.Fill(n.Row, func() record.Row { return have[key].Row })
		}
		if err == nil {
			n, err = t.admit(key, n, within)
		}
		if err != nil {
			return v.unlessSkipped(err, v.policy.UserError)
		}
		if n.Body != nil && want(key, n.Row, have) {
			have[key] = n
		} else {
			delete(have, key)
		}
		return nil
	}

	var failed error
	read := 0
	err := v.cluster.Scan(ctx, t.topic.Extent, func(r *kgo.Record) bool {
		read++
		if read > PreviewRecords {
			v.Partial = append(v.Partial, t.topic.Name)
			return false
		}
		v.progress()
		if r.Key == nil {
			return true
		}
		if err := take(r); err != nil {
			failed = fmt.Errorf("topic %q partition %d offset %d: %w", r.Topic, r.Partition, r.Offset, err)
		}
		return failed == nil
	})
	return have, cmp.Or(err, failed)
}

func (v *previewer) unlessSkipped(err error, action streams.FailureAction) error {
	if action == streams.Stop || record.IsRegistryError(err) {
		return err
	}
	v.Skipped++
	return nil
}

// String describes the step on one line.
func (s Step) String() string {
	line := fmt.Sprintf("%s (%s)", s.Topic, s.Format)
	if s.Debezium {
		line = fmt.Sprintf("%s (%s, from Debezium)", s.Topic, s.Format)
	}
	switch on := strings.Join(s.On, ", "); s.Kind {
	case "collection":
		line = fmt.Sprintf("%s: the rows of %s whose %s is the key", s.As, line, on)
	case "lookup":
		line = fmt.Sprintf("%s: the row of %s whose key is %s", s.As, line, on)
	}
	for _, clause := range [][2]string{{"where", s.Where}, {"ordered by", strings.Join(s.OrderBy, ", ")}, {"keeping", strings.Join(s.Fields, ", ")}} {
		if clause[1] != "" {
			line += "; " + clause[0] + " " + clause[1]
		}
	}
	return strings.Repeat("  ", s.Depth) + line
}
