package plan

import (
	"fmt"
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// A schedule gives the work that a manifest has due its stages. Every instance works it out alike.
//
// A step is complete at the end of the stage in which the last of its history has reached it: the
// first for a backfill, one more for each repartition on the way, and one more for a scan, which
// waits until all that its leaf reads is complete.
type schedule struct {
	*Graph
	*demand
	manifest *Manifest
	complete map[*Step]int

	stages, pause, handover int
}

func (g *Graph) scheduleOf(m *Manifest) *schedule {
	s := &schedule{Graph: g, manifest: m, complete: map[*Step]int{}}
	s.demand = newDemand(func(step *Step) bool { return step.keeps() && s.definitionOf(step).Since == m.Version })
	for _, step := range g.steps {
		switch out := m.Outputs[step.outputName()]; {
		case s.due(step) != Filling || step.holdsStore():
		case !step.isOutput():
			s.add(step)
		case out.Staging != nil || s.hold(step, out.KeysFrom) != nil:
			s.add(step)
		}
	}
	for _, step := range g.steps {
		if s.seeding(step) {
			s.paths[step], s.paths[step.Children[0]] = true, true
		}
	}
	s.number()
	return s
}

// definitionOf returns that of a step that keeps something. A processor goes by its first store's.
func (s *schedule) definitionOf(step *Step) Definition {
	switch i := slices.IndexFunc(step.parents, (*Step).holdsStore); {
	case step.Stored:
		return s.manifest.definition(StoreResource, step.Name)
	case i >= 0:
		return s.definitionOf(step.parents[i])
	}
	return s.manifest.definition(RepartitionResource, step.Name)
}

func (s *schedule) due(step *Step) Due {
	switch {
	case s.manifest.Handover != nil:
		return ""
	case step.keeps():
		return s.definitionOf(step).Due
	case step.isOutput() && step.underTable():
		return s.manifest.Outputs[step.outputName()].Due
	}
	return ""
}

func (s *schedule) seeding(source *Step) bool {
	return source.Kind == Source && s.manifest.Handover == nil && s.manifest.Routes[source.Name].Seeding
}

// whole reports whether the stages are to wait for every step, as they are around a takeover.
func (s *schedule) whole() bool { return s.manifest.Building != nil || s.manifest.Handover != nil }

// awaited reports whether some work waits for an entry's records.
func (s *schedule) awaited(entry *Step) bool {
	return s.completion(entry) > 0 && (s.whole() || s.paths[entry] ||
		s.due(entry) != "" || s.reaches(entry, func(d *Step) bool { return s.due(d) != "" }))
}

// completion returns the stage at whose end a step has all its history, or 0.
func (s *schedule) completion(step *Step) int {
	stage, known := s.complete[step]
	if known {
		return stage
	}
	s.complete[step] = 0 // for a topology that feeds itself
	for _, parent := range step.parents {
		stage = max(stage, s.completion(parent))
	}
	if slices.ContainsFunc(slices.Concat(s.scans, s.counted), func(scan scanDemand) bool { return scan.leaf == step }) {
		stage++
	}
	switch {
	case step.Kind == Source:
		stage = s.sourceCompletion(step)
	case step.rerouted() && s.seeding(step.parents[0]):
		stage += 2 // the rows that have waited for the seeds go on in a stage of their own
	case step.Shuffled && (stage > 0 || s.due(step) != ""):
		stage++
	}
	s.complete[step] = stage
	return stage
}

func (s *schedule) sourceCompletion(source *Step) (stage int) {
	if s.whole() || s.paths[source] || slices.ContainsFunc(source.downstream(), func(d *Step) bool { return s.due(d) == CatchingUp }) {
		stage = 1
	}
	for _, sink := range s.stepsWhere(func(w *Step) bool { return w.Kind == Sink && w.Name == source.Name && !s.whole() }) {
		written := s.published(sink)
		if written > 0 {
			stage = max(stage, written+1)
		}
	}
	return stage
}

// published returns the stage in which an output gets the last of its rows. A publisher needs one
// to take them, one to sweep and one to write.
func (s *schedule) published(sink *Step) (stage int) {
	if s.manifest.Outputs[sink.Name].Staging == nil || !sink.Table {
		return s.completion(sink)
	}
	for _, other := range s.stepsWhere(func(w *Step) bool { return w.Kind == Sink && w.Name == sink.Name }) {
		stage = max(stage, s.completion(other))
	}
	return stage + 3
}

func (s *schedule) number() {
	staged := false
	for _, step := range s.steps {
		if s.whole() || s.due(step) != "" || s.seeding(step.writer()) {
			s.stages = max(s.stages, s.completion(step), 1)
		}
		if step.Kind == Sink && step.Table && s.manifest.Outputs[step.Name].Staging != nil && !s.whole() {
			s.stages, staged = max(s.stages, s.published(step)), true
		}
	}
	switch {
	case s.manifest.Handover != nil && s.manifest.Handover.Done:
		s.stages = 0
	case s.manifest.Building != nil && s.cuts():
		s.handover, s.stages = s.stages+2, 2*s.stages+2
	case s.manifest.Building != nil:
		s.handover, s.stages = s.stages+2, s.stages+2
	case staged:
		// Its last rows must have left a publisher before any go past it.
		s.pause, s.stages = s.stages+1, s.stages+2
	case s.manifest.Due():
		s.stages = max(s.stages, 1)
	}
}

// muted reports whether a stream's output, or a ForEach, is still the last generation's to write.
func (s *schedule) muted(sink *Step) bool {
	return s.manifest.Building != nil && (sink.isOutput() && !sink.Table || sink.Op == "ForEach") &&
		overlap(s.manifest.Building.Inputs, sourceTopics(sink))
}

// cuts reports whether the tasks stop at cutoffs.
func (s *schedule) cuts() bool {
	return s.manifest.Handover != nil || slices.ContainsFunc(s.steps, s.muted)
}

func (s *schedule) cut(source *Step) bool {
	return s.cuts() && source.Kind == Source && (s.manifest.Handover != nil || slices.Contains(s.manifest.Building.Inputs, source.Name))
}

// refuses returns the audience whose records are not for a step.
func (s *schedule) refuses(step *Step) task.Audience {
	switch {
	case s.ends[step]:
		return task.Kept
	case s.paths[step] && !s.isCounted(step), !slices.ContainsFunc(step.dataSources(), func(u *Step) bool { return s.paths[u] }):
		return task.Everyone
	}
	return task.Filling
}

func (s *schedule) isCounted(step *Step) bool {
	return slices.ContainsFunc(s.counted, func(scan scanDemand) bool { return scan.root == step })
}

// shared reports whether a repartition carries the rows of both audiences.
func (s *schedule) shared(shuffle *Step) bool {
	return shuffle.Shuffled && s.paths[shuffle]
}

// writes returns the repartition topics that a step's records go on to within its task.
func (s *schedule) writes(from *Step, appID string) (topics []string) {
	for _, d := range append(reachable([]*Step{from}, func(d *Step) []*Step {
		if d.Shuffled {
			return nil
		}
		return d.Children
	}), from) {
		if d.Shuffled && (s.ends[d] || s.shared(d)) {
			topics = append(topics, d.topic(appID))
		} else if staging := s.manifest.Outputs[d.Name].Staging; d.Kind == Sink && staging != nil {
			topics = append(topics, RepartitionTopic(appID, staging.name(d.Name)))
		}
	}
	return topics
}

func (s *schedule) backfillOf(source *Step, appID string) task.Backfill {
	return task.Backfill{Name: versioned(source.Name, s.manifest.Version), Topic: source.Name, Stage: 1, Writes: s.writes(source, appID)}
}

// A Rescan is the scan of one root's keys for one leaf.
type Rescan struct {
	task.ScanPlan
	Root any    // what that provides
	Leaf string // which stays the same from one version to the next
	// Holds says that the leaf takes no change until the scan starts, and Remembers that it must
	// then note the keys that change, as their rows may be gone by then.
	Holds, Remembers bool
}

// Rescans returns those for the step, which takes the rows of a table.
func (s *Scope) Rescans() (all []Rescan) {
	for i, scan := range s.schedule.scans {
		same := func(other scanDemand) bool { return other.leaf == scan.leaf && other.root == scan.root }
		if scan.leaf != s.Step || slices.IndexFunc(s.schedule.scans, same) != i {
			continue
		}
		isOutput := scan.end.isOutput()
		holds := isOutput && scan.end.holdable() && s.schedule.manifest.Outputs[scan.end.outputName()].Staging == nil
		name := scan.end.Op + " " + scan.end.Name
		all = append(all, Rescan{
			ScanPlan: task.ScanPlan{
				Name: fmt.Sprintf("%s from %s, by %s", name, scan.root.Name, scan.leaf.derivation()), What: fmt.Sprintf("scanning store %q for %s", scan.root.Name, scan.end.label()),
				Stage: s.schedule.scanStage(s.Step), Writes: s.schedule.writes(s.Step, s.appID),
			},
			Root: s.ports[scan.root], Leaf: name, Holds: holds, Remembers: holds && !s.schedule.empty(scan.root),
		})
	}
	return all
}

func (s *schedule) scanStage(leaf *Step) (stage int) {
	for _, parent := range leaf.parents {
		stage = max(stage, s.completion(parent))
	}
	return stage + 1
}

// Recount returns the scan of a GroupBy's own store for a new Count, if that is due.
func (s *Scope) Recount() (task.ScanPlan, bool) {
	return task.ScanPlan{
		Name: "count " + s.Name, What: fmt.Sprintf("scanning store %q for a Count", s.Name), Stage: s.schedule.scanStage(s.Step), Writes: []string{s.Topic()},
	}, s.schedule.isCounted(s.Step)
}

// Gated has the step take only the records of its own audience.
func Gated[T any](s *Scope, take func(T) error) func(T) error {
	return task.Gated(&s.Task.Stages, s.schedule.refuses(s.Step), take)
}

// Muted reports whether an output is still the last generation's to write.
func (s *Scope) Muted() bool { return s.schedule.muted(s.Step) }

// Backfilled reports whether a Source is read again, and whether any step needs the values then.
func (s *Scope) Backfilled() (again, values bool) {
	return s.schedule.paths[s.Step], slices.ContainsFunc(s.schedule.backfills, func(b backfillDemand) bool { return b.source == s.Step })
}
