package verify

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/schollz/progressbar/v3"

	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
	"github.com/weirstreams/weir/internal/kafka"
)

// Options are a comparison's.
type Options struct {
	TempDir string // "" for the system's
	Limit   int    // of the examples of each kind, for each nest and each topic

	// Each, if set, is given every finding. Its error ends the comparison.
	Each func(Finding) error

	// Progress, if set, starts the display of a stage.
	Progress func(stage string, total int64) *progressbar.ProgressBar

	sortBytes int
}

// A check is one comparison under way. It holds what its phases share.
type check struct {
	Options
	planner
	disk *disk
	stop context.CancelCauseFunc

	schemas schemaList
	kept    map[exampleGroup]int
}

type exampleGroup struct {
	list *[]Finding
	kind Kind
}

// Run compares the committed records that the topics have when it starts. An error means
// that it could not look; a wrong output is in the report.
func Run(ctx context.Context, cluster *record.Cluster, join *spec.Join, o Options) (_ *Report, err error) {
	c := &check{Options: o, planner: planner{cluster: cluster}, kept: map[exampleGroup]int{}}
	ctx, c.stop = context.WithCancelCause(ctx)
	defer c.stop(nil)
	if c.disk, err = openDisk(ctx, o.TempDir, cmp.Or(o.sortBytes, sortBytes)); err != nil {
		return nil, err
	}
	err = c.run(ctx, join)
	// Any later error may be only a result of these.
	if err = errors.Join(cmp.Or(c.disk.failure, context.Cause(ctx), err), c.disk.close()); err != nil {
		return nil, err
	}

	report := &Report{TempBytes: c.disk.peak}
	for _, n := range c.nests {
		n.report.OnlyInInput, n.report.OnlyInOutput = n.uncompared()
		report.Nests = append(report.Nests, &n.report)
	}
	for _, t := range c.tables {
		report.Topics = append(report.Topics, &t.report)
	}
	report.Verdict = report.judge()
	return report, nil
}

func (c *check) run(ctx context.Context, join *spec.Join) error {
	root, output, err := c.plan(ctx, join)
	if err != nil {
		return err
	}
	// The ends are taken together, so that they are as near to one moment as can be.
	for _, t := range c.tables {
		if err := c.mark(ctx, t); err != nil {
			return err
		}
	}
	for _, t := range c.tables {
		if err := (&loader{check: c, table: t}).load(ctx); err != nil {
			return err
		}
		if err := t.checkNeeded(ctx); err != nil {
			return err
		}
	}
	if err := inspectOutput(c, root, output); err != nil {
		return err
	}
	comparer{c}.compare(root, joiner{c}.expect(root), output.rows)

	// As late as can be, since that gives a lagging program the longest time to show itself.
	for _, t := range c.tables {
		now, err := c.cluster.Extent(ctx, t.Name)
		if err != nil {
			return err
		}
		t.report.Moved = !maps.Equal(now.Ends, t.extent.Ends)
	}
	return nil
}

func (c *check) mark(ctx context.Context, t *table) error {
	// Asked first, so that what is committed between the two answers is not taken for open.
	written, err := kafka.ListOffsets(ctx, c.cluster.Client, kafka.HighWatermark, t.Name)
	if err != nil {
		return err
	}
	if t.extent, err = c.cluster.Extent(ctx, t.Name); err != nil {
		return err
	}
	for partition, end := range written[t.Name] {
		t.report.OpenTransaction = t.report.OpenTransaction || end > t.extent.Ends[partition]
		t.report.Truncated = t.report.Truncated || t.extent.Starts[partition] > 0
	}
	return nil
}

func (c *check) found(count *int64, examples *[]Finding, f Finding) {
	if c.disk.err() != nil {
		return // a cursor has ended early, so this may be untrue
	}
	*count++
	if group := (exampleGroup{examples, f.Kind}); c.kept[group] < c.Limit {
		c.kept[group]++
		*examples = append(*examples, f)
	}
	if c.Each != nil {
		if err := c.Each(f); err != nil {
			c.stop(err)
		}
	}
}

// stage shows progress. A display that fails is no reason to stop.
func (c *check) stage(name string, total int64) (step, finish func()) {
	if c.Progress == nil || total == 0 {
		return func() {}, func() {}
	}
	const stride = 1024
	bar, steps := c.Progress(name, total), 0
	return func() {
		steps++
		if steps%stride == 0 {
			_ = bar.Add(stride)
		}
	}, func() { _ = bar.Finish() }
}

func (c *check) note(n *nest, kind Kind, at place, key scalar.Key, detail string) {
	r := &n.report
	counts := map[Kind]*int64{Missing: &r.Missing, Stray: &r.Stray, Stale: &r.Stale, Doubled: &r.Doubled, Unordered: &r.Unordered, Orphan: &r.Orphans}
	c.found(counts[kind], &r.Examples, Finding{Kind: kind, Nest: r.Name, Family: Key(at.family), Parent: Key(at.parent), Key: Key(key), Detail: detail})
}

func (c *check) unreadable(t *table, key scalar.Key, err error) {
	c.found(&t.report.Unreadable, &t.report.Examples, Finding{Kind: Unreadable, Topic: t.Name, Key: Key(key), Detail: err.Error()})
}
