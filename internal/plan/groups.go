package plan

import (
	"cmp"
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// groupSources makes a watermark group of each set of lines that wait for each other's time.
func (g *Graph) groupSources() {
	var bonds [][]*line
	for _, s := range g.steps {
		if s.Shuffled && s.Timed() {
			bonds = append(bonds, append(linesOf(s.feedersBy), s.line))
		} else if s.Time != nil {
			bonds = append(bonds, linesOf(s.timeFeeders()))
		}
	}
	bonded := func(l *line) []*line {
		return slices.Concat(slices.DeleteFunc(slices.Clone(bonds), func(bond []*line) bool { return !slices.Contains(bond, l) })...)
	}
	var grouped []*line
	for _, first := range g.lines() {
		if first.order == task.Untimed || slices.Contains(grouped, first) {
			continue
		}
		members := append(reachable([]*line{first}, bonded), first)
		group := task.WatermarkGroup{IdleAfter: task.TableIdleAfter}
		for _, s := range g.stepsWhere(func(s *Step) bool { return slices.Contains(members, s.timeFeeders()[0].line) }) {
			group.Drifts = group.Drifts || s.Time != nil && s.Time.IdleAfter > 0
			switch {
			case s.Kind == Source:
				group.Topics = append(group.Topics, s.Name)
			case s.Time != nil && (!s.Time.Passive || !s.Table):
				group.IdleAfter = task.IdleAfter
			}
		}
		for _, l := range members {
			l.group = len(g.groups)
		}
		grouped, g.groups = append(grouped, members...), append(g.groups, group)
	}
}

// leeway lets the rows of a table whose producer's clock is fast keep their order. No step goes by
// the time of such a source's group, so no record can be late for it.
func (g *Graph) leeway(source *Step) int64 {
	const minute = 60_000
	goesByIt := func(s *Step) bool { return s.Time != nil && s.timeFeeders()[0].line.group == source.line.group }
	if !source.Timed() || slices.ContainsFunc(g.steps, goesByIt) {
		return 0
	}
	return minute
}

// maxJump returns the least bound that a step downstream sets on a source's time.
func (g *Graph) maxJump(source *Step) (least int64) {
	for _, s := range g.steps {
		if s.Time != nil && s.Time.MaxJump > 0 && s.upstream(func(u *Step) bool { return u == source }) {
			least = min(cmp.Or(least, s.Time.MaxJump), s.Time.MaxJump)
		}
	}
	return least
}
