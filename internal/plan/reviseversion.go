package plan

import (
	"maps"
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// restartWork is for a new version, in which no scan or backfill of the last can go on.
func (r *reviser) restartWork() {
	for _, s := range r.steps {
		if r.oldDefinition(s).Due == Filling && r.empty[s] == "" {
			r.empty[s] = "it was not yet complete"
		}
	}
	for _, out := range r.outputs {
		out.restarted = r.before.Outputs[out.name].Due == Filling
	}
}

// needsVersion also finds out whether the last release can run beside this one.
func (r *reviser) needsVersion() (bool, error) {
	regrouped, err := r.regrouped()
	changed := regrouped || r.changesState() || r.reshapesWork()
	grown := slices.ContainsFunc(r.reading(), r.grew)
	// What the data has done is the same for every instance, and none of them can go on as it was.
	byData := r.Misplaced != nil || r.Stale != nil || grown && r.definesAlike()
	r.Exclusive = changed && !byData && len(r.before.Inputs) > 0
	return changed || grown || !maps.EqualFunc(r.routes, r.before.Routes, sameRoute), err
}

// changesState reports whether anything is dropped, filled or written again, or begins empty beside what has been read.
func (r *reviser) changesState() bool {
	removed, _ := r.missing()
	fetches := len(r.demand.backfills)+len(r.demand.scans)+len(r.demand.counted) > 0
	beginsLate := func(s *Step) bool {
		return r.empty[s] != "" && s.keeps() && (r.existed(s) || r.reused(s) || slices.ContainsFunc(s.sources(), r.wasRead))
	}
	return len(removed) > 0 || fetches || slices.ContainsFunc(r.steps, beginsLate) || slices.ContainsFunc(r.outputs, (*outputRevision).changes)
}

// reshapesWork reports whether the work that is due would get other stages than it has.
func (r *reviser) reshapesWork() bool {
	resumes := func(s *Step) bool {
		old := r.oldDefinition(s)
		return old.Idle && old.Due != ""
	}
	return r.before.Due() && !r.definesAlike() || slices.ContainsFunc(r.steps, resumes)
}

// reused reports whether the step has the name of one that was dropped.
func (r *reviser) reused(s *Step) bool {
	now, _ := r.definitionsOf(s)
	return slices.ContainsFunc(now, func(d Definition) bool { return r.before.definition(d.Kind, d.Name).Abandoned })
}

func (r *reviser) definesAlike() bool {
	now := r.definitions(r.appID)
	old := slices.DeleteFunc(slices.Clone(r.before.Definitions), func(d Definition) bool {
		return d.Abandoned || d.Idle || d.Kind != OutputResource && d.Topic(r.appID) == ""
	})
	return len(now) == len(old) && !slices.ContainsFunc(now, func(d Definition) bool {
		return !slices.ContainsFunc(old, func(had Definition) bool { return had.is(d) && had.From == d.From })
	})
}

func (r *reviser) grew(topic string) bool {
	return r.Before[topic] > 0 && r.Partitions[topic] > r.Before[topic]
}

// regrouped reports whether a topic would be read together with others than it was.
func (r *reviser) regrouped() (bool, error) {
	p, err := r.PlanUnder(r.appID, &Manifest{Definitions: r.before.Definitions, Routes: r.before.Routes})
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(p.Subs, func(sub *task.Sub) bool {
		now := sub.InputTopics()
		return slices.ContainsFunc(r.before.Tasks, func(old []string) bool { return !slices.Equal(old, now) && overlap(old, now) })
	}), nil
}
