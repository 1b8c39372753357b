package plan

import (
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/weirstreams/weir/internal/task"
)

// A release may change the grace of a window or a join.
//
//  1. The step itself goes by task.Watermark.Grace, with which it never reopens what it has closed.
//  2. The steps after it keep their committed watermarks when its grace is raised, as it gives
//     nothing more that is behind those.
//  3. When its grace is lowered, it has yet to give what it held back, and may have results on
//     their way through a repartition. So the steps after it allow for the former grace until
//     they are past the furthest watermark that any of its tasks had.
//
// The last two hold only if all instances change together, which AdoptGraces tells its caller.

// A gracedStep is a window's aggregate or a join of a stream.
type gracedStep struct {
	name    string
	grace   int64
	awaited bool // a later step's watermark allows for the grace
}

func (g *Graph) gracedSteps() (all []gracedStep) {
	for _, s := range g.stepsWhere(func(s *Step) bool { return s.Time != nil && (s.WrapsKeys || s.Defers || s.Reach != 0) }) {
		all = append(all, gracedStep{s.Name, s.Time.Grace, g.reaches(s, func(d *Step) bool { return d != s && d.Time != nil })})
	}
	return all
}

// AdoptGraces readies the plan's tasks to go on from checkpoints that were written under other
// graces, and returns the histories to keep. It also names the steps whose new grace must not run
// beside the old, as the steps after them would drop results.
func (p *Plan) AdoptGraces(before task.Graces, checkpoints map[string]task.Checkpoint) (after task.Graces, exclusive []string) {
	if len(p.graced) == 0 {
		return before, nil
	}
	after = task.Graces{}
	maps.Copy(after, before)
	for _, s := range p.graced {
		history, known := before[s.name]
		if !known {
			history = task.GraceHistory{Now: s.grace, First: s.grace}
		}
		if s.grace != history.Now && s.awaited {
			exclusive = append(exclusive, s.name)
		}
		if s.grace < history.Now {
			history.Former, history.Until = max(history.Former, history.Now), furthestWatermark(s.name, checkpoints)
		}
		history.Now = s.grace
		after[s.name] = history
	}
	for _, sub := range p.Subs {
		sub.Graces = after
	}
	return after, exclusive
}

func furthestWatermark(step string, checkpoints map[string]task.Checkpoint) int64 {
	furthest := int64(task.NoTime)
	for _, c := range checkpoints {
		if watermark, ok := c.Clocks[step]; ok {
			furthest = max(furthest, watermark)
		}
	}
	return furthest
}

// No name has a space, so only a window's settings match.
var graceInDefinition = regexp.MustCompile(`, grace (\d+) ms`)

// CutGraces takes the windows' graces out of definitions that have them, as those of the first
// release do, and adds them to the histories.
func CutGraces(definitions []Definition, graces task.Graces) task.Graces {
	for i, d := range definitions {
		found := graceInDefinition.FindStringSubmatchIndex(d.From)
		if found == nil || d.Kind != StoreResource {
			continue
		}
		grace, err := strconv.ParseInt(d.From[found[2]:found[3]], 10, 64)
		if err != nil {
			continue // no release wrote it, and the upgrade check refuses it
		}
		if graces == nil {
			graces = task.Graces{}
		}
		definitions[i].From, graces[d.Name] = d.From[:found[0]]+d.From[found[1]:], task.GraceHistory{Now: grace, First: grace}
	}
	return graces
}

// firstGrace is the step's own if the app remembers none.
func (s *Scope) firstGrace() int64 {
	if history, known := s.Task.Graces[s.Name]; known {
		return history.First
	}
	return s.Time.Grace
}

// lowered returns by how much a step's grace was once longer, and up to which watermark.
func (s *Scope) lowered(step *Step) (by, until int64) {
	if step.Time == nil {
		return 0, task.NoTime
	}
	history := s.Task.Graces[step.Name]
	return max(0, history.Former-step.Time.Grace), history.Until
}

// mayHold reports whether a step holds records back, or did before its grace was lowered to 0.
func (s *Scope) mayHold(step *Step) bool {
	by, _ := s.lowered(step)
	return by > 0 || step.holds()
}

func (s *Scope) heldBefore(step *Step) bool {
	return slices.ContainsFunc(step.timeParents(), func(p *Step) bool { return p.upstream(s.mayHold) })
}

// Held reports whether a step before this one may hold records back.
func (s *Scope) Held() bool { return s.heldBefore(s.Step) }

// ownHold is the step's hold, with its former grace for as long as that matters. Every hold
// depends on the grace only through the watermark less the grace.
func (s *Scope) ownHold(step *Step) func(int64) int64 {
	hold := step.Time.hold()
	by, until := s.lowered(step)
	if by == 0 {
		return hold
	}
	return func(watermark int64) int64 {
		if watermark <= until {
			watermark = task.Plus(watermark, -by)
		}
		return hold(watermark)
	}
}
