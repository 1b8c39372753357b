package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/bench/internal/kafkaio"
)

// A checker compares the committed output, as compaction would leave it, with the batch computation.
type checker struct {
	cfg      Config
	registry *kafkaio.Registry

	inputs int // records that it has been told to expect
	want   *batch

	records int // of output
	live    map[outputKey]*entry

	history   *history      // nil without Config.History
	unchecked []*kgo.Record // that history has yet to see
}

// outputKey is what compaction and consumers take for one key. A parent that is
// written under two schema ids, or to two partitions, has two.
type outputKey struct {
	kafkaio.Partition
	key string
}

type entry struct {
	value []byte

	// The findings hold while the value stays and checkedAt records are loaded, so
	// following a large output decodes only what changed.
	findings  *findings
	checkedAt int
}

func newChecker(cfg Config, registry *kafkaio.Registry) *checker {
	c := &checker{cfg: cfg, registry: registry, want: newBatch(cfg.Spec), live: map[outputKey]*entry{}}
	if cfg.History {
		c.history = newHistory(cfg.Spec)
	}
	return c
}

// expect takes each input record, in order.
func (c *checker) expect(ev event) {
	c.inputs++
	c.want.apply(ev)
	if c.history != nil {
		c.history.expect(ev)
	}
}

// add takes each committed output record.
func (c *checker) add(_ context.Context, record *kgo.Record) error {
	if c.history != nil {
		c.unchecked = append(c.unchecked, record)
	}
	if record.Topic == c.cfg.totalsTopic() {
		return nil
	}
	at := outputKey{partitionOf(record), string(record.Key)}
	c.records++
	if record.Value == nil {
		delete(c.live, at)
		return nil
	}
	e := c.live[at]
	if e == nil {
		e = new(entry)
		c.live[at] = e
	}
	// A copy, since the record's bytes would keep its whole fetch alive.
	e.value, e.findings = append(e.value[:0], record.Value...), nil
	return nil
}

func partitionOf(r *kgo.Record) kafkaio.Partition {
	return kafkaio.Partition{Topic: r.Topic, Number: r.Partition}
}

// checkFamily compares one live record with the batch computation, whose familySizes are sizes.
func (c *checker) checkFamily(ctx context.Context, at outputKey, value []byte, sizes []int32) (*findings, error) {
	v := &findings{parent: noParent}
	var got Family
	key, err := kafkaio.Decode[string](ctx, c.registry, []byte(at.key))
	if err == nil {
		got, err = kafkaio.Decode[Family](ctx, c.registry, value)
	}
	if errors.Is(err, kafkaio.ErrMalformed) {
		v.note(&v.faults.Malformed, 1, func() string { return fmt.Sprintf("the record %q in %s is %v", at.key, at.Topic, err) })
		return v, nil
	}
	if err != nil {
		return nil, err
	}

	id, known := parseID(key, parentPrefix, len(c.want.parents))
	if !known || !c.want.parents[id].exists || at.Topic != c.cfg.familiesTopic(c.cfg.Spec.kindOf(id)) {
		v.note(&v.faults.StrayParents, 1, func() string { return fmt.Sprintf("%s should not be in %s", key, at.Topic) })
		v.faults.StrayChildren = len(got.Children)
		return v, nil
	}
	v.parent = id
	if !got.shows(&c.cfg.Spec, id, c.want.parents[id]) {
		v.note(&v.faults.StaleParents, 1, func() string { return key + " differs from its last input record" })
	}
	v.checkChildren(c.want, key, got.Children, int(sizes[id]))
	return v, nil
}

// compare checks the output that has been read.
func (c *checker) compare(ctx context.Context) (Report, error) {
	report := Report{Records: c.records}
	add := func(v *findings) {
		report.add(v.faults)
		// The least, so that map order does not choose.
		report.Example = min(cmp.Or(report.Example, v.example), cmp.Or(v.example, report.Example))
	}
	sizes := c.want.familySizes()
	copies := make([]int32, len(sizes))
	for at, e := range c.live {
		if e.findings == nil || e.checkedAt != c.inputs {
			v, err := c.checkFamily(ctx, at, e.value, sizes)
			if err != nil {
				return Report{}, err
			}
			e.findings, e.checkedAt = v, c.inputs
		}
		if !e.findings.faults.OK() {
			add(e.findings)
		}
		if e.findings.parent != noParent {
			copies[e.findings.parent]++
		}
	}

	var whole findings
	for id, parent := range c.want.parents {
		if !parent.exists {
			continue
		}
		report.Families++
		report.Children += int(sizes[id])
		if copies[id] == 0 {
			whole.note(&whole.faults.MissingParents, 1, func() string { return parentID(int32(id)) + " has no family in the output" })
			whole.faults.LostChildren += int(sizes[id])
		} else {
			whole.note(&whole.faults.DoubledParents, int(copies[id])-1, func() string {
				return parentID(int32(id)) + " is live under several partitions or key encodings"
			})
		}
	}
	add(&whole)
	if c.history != nil {
		if err := c.checkHistory(ctx); err != nil {
			return Report{}, err
		}
		if c.cfg.hasTotals() {
			add(c.history.outstanding())
		}
		add(&c.history.findings)
		report.Records += c.history.totalsRead
		// The first wrong record is nearer to the cause than what it has led to.
		report.Example = cmp.Or(c.history.findings.example, report.Example)
		report.Irreparable = !c.history.findings.faults.OK()
	}
	return report, nil
}

func (c *checker) checkHistory(ctx context.Context) error {
	h := c.history
	for ; len(c.unchecked) > 0; c.unchecked = c.unchecked[1:] {
		record := c.unchecked[0]
		if err := c.checkRecord(ctx, record); errors.Is(err, kafkaio.ErrMalformed) {
			h.findings.note(&h.findings.faults.Malformed, 1, func() string { return fmt.Sprintf("the record %s is %v", placeOf(record), err) })
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkRecord(ctx context.Context, record *kgo.Record) error {
	h := c.history
	key, err := kafkaio.Decode[string](ctx, c.registry, record.Key)
	if err != nil {
		return err
	}
	parent, known := parseID(key, parentPrefix, len(h.parents))
	switch {
	case !known:
		h.findings.note(&h.findings.faults.StrayParents, 1, func() string { return fmt.Sprintf("%s %s is in no input", key, placeOf(record)) })
	case record.Topic == c.cfg.totalsTopic():
		total, err := kafkaio.Decode[Total](ctx, c.registry, record.Value)
		if err != nil {
			return err
		}
		h.totalsRead++
		h.totals[parent].observe(total, &h.findings, func() string { return key + " " + placeOf(record) })
	case record.Value == nil:
		h.followParent(parent, record, func(r row) bool { return !r.exists })
	default:
		family, err := kafkaio.Decode[Family](ctx, c.registry, record.Value)
		if err != nil {
			return err
		}
		h.followParent(parent, record, func(r row) bool { return r.exists && family.shows(&c.cfg.Spec, parent, r) })
		h.followChildren(parent, record, family.Children)
	}
	return nil
}
