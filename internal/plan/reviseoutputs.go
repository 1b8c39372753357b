package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// An outputRevision is what becomes of one output of a table, or of a stream of its changes.
//
// If the table's keys are all in stores, and those are still the stores that its rows came from,
// the output is held and then written again by a scan. Otherwise it may have rows that no store
// knows of, or would see old rows go by, so it is staged.
type outputRevision struct {
	name  string
	sinks []*Step
	had   []Definition

	changed   string // why its rows may differ, if its own derivation has changed
	restarted bool   // it was being written again in the last version
	removed   bool

	reason       string // why it is due, once that is decided
	due          Due
	staged, anew bool
}

func (o *outputRevision) table() bool {
	return slices.ContainsFunc(o.sinks, func(s *Step) bool { return s.Table })
}

func (o *outputRevision) changes() bool { return o.reason != "" || o.removed }

func (r *reviser) compareOutputs() (all []*outputRevision) {
	byName := map[string]*outputRevision{}
	of := func(name string) *outputRevision {
		if byName[name] == nil {
			byName[name] = &outputRevision{name: name}
			all = append(all, byName[name])
		}
		return byName[name]
	}
	for _, s := range r.stepsWhere(func(s *Step) bool { return s.isOutput() && s.underTable() }) {
		out := of(s.outputName())
		out.sinks = append(out.sinks, s)
	}
	for _, d := range r.before.Definitions {
		if d.Kind == OutputResource {
			out := of(d.Name)
			out.had = append(out.had, d)
		}
	}
	for _, out := range all {
		r.compareOutput(out)
	}
	return all
}

func (r *reviser) outputDefinition(sink *Step) Definition {
	return definer{r.Graph, r.appID}.define(sink)[0]
}

func (r *reviser) compareOutput(out *outputRevision) {
	gone := slices.DeleteFunc(slices.Clone(out.had), func(old Definition) bool {
		return !old.Abandoned && slices.ContainsFunc(out.sinks, func(s *Step) bool { return old.is(r.outputDefinition(s)) })
	})
	stillRead := func(old Definition) bool { return !old.Abandoned && old.among(r.reading()) != "" }
	if len(out.sinks) == 0 {
		out.removed = slices.ContainsFunc(gone, stillRead)
		return
	}
	if slices.ContainsFunc(gone, func(old Definition) bool { return !old.Abandoned }) {
		out.changed = "one of its writers is gone"
	}
	for _, sink := range out.sinks {
		now := r.outputDefinition(sink)
		switch i := slices.IndexFunc(out.had, now.is); {
		case i < 0 && len(gone) > 0:
			out.changed = fmt.Sprintf("it was built by %s and is now built by %s", gone[0].From, now.From)
		case i < 0 && slices.ContainsFunc(sink.sources(), r.wasRead):
			out.changed = "it is new"
		case i < 0:
		case out.had[i].Abandoned:
			out.changed = "it has missed changes"
		case out.had[i].Partitioner != "" && out.had[i].Partitioner != now.Partitioner:
			out.changed = fmt.Sprintf("its rows were placed by partitioner %s", out.had[i].Partitioner)
		}
	}
}

func (r *reviser) decideOutput(out *outputRevision) {
	out.reason, out.due, out.staged, out.anew = out.changed, Filling, false, false
	for _, sink := range out.sinks {
		for _, old := range out.had {
			now := r.outputDefinition(sink)
			if old.Keys.differs(now.Keys) {
				r.refuse("%s holds keys encoded as %s and would now have them as %s; keep the key's serde and schema as they were", now.Label(), old.Keys, now.Keys)
			}
		}
		from := r.emptyBefore(sink)
		if from != nil && len(out.had) > 0 && (r.existed(from) || from.Kind == Source || r.filling(from)) {
			out.reason = cmp.Or(out.reason, "it follows "+from.label())
		}
	}
	if out.restarted && len(out.sinks) > 0 {
		out.reason = cmp.Or(out.reason, "it was not yet complete")
	}
	occupied := slices.Contains(r.Occupied, out.name) && r.Existing == TakeOverExisting
	firstBuilt := r.Building != nil && len(out.had) == 0 && r.Partitions[out.name] > 0
	switch {
	case len(out.sinks) == 0:
		out.reason = ""
	case out.table() && (occupied || firstBuilt):
		out.reason, out.staged, out.anew = "it has rows that this generation did not write", true, true
		r.resend(out)
	case out.reason == "":
	case out.table() && len(out.had) > 0 && !r.covered(out):
		out.staged, out.anew = true, true
		r.resend(out)
	default:
		r.rewrite(out)
	}
}

// covered reports whether a scan of the stores would come to each row that the output has.
func (r *reviser) covered(out *outputRevision) bool {
	before, sink := r.before.Outputs[out.name], out.sinks[0]
	if len(out.sinks) > 1 || !sink.holdable() || before.Staging != nil || len(before.KeysFrom) == 0 || len(out.had) > 1 ||
		out.had[0].Abandoned || out.had[0].Partitioner != sink.Partitioner.Name {
		return false
	}
	roots := sink.leaf().parents[0].roots(func(s *Step) []*Step { return s.parents })
	return !slices.ContainsFunc(before.KeysFrom, func(store string) bool {
		return !slices.ContainsFunc(roots, func(root *Step) bool { return root.storeName() == store && r.empty[root] == "" && root.scannable() })
	})
}

// resend has all of a staged output's rows given to its publisher.
func (r *reviser) resend(out *outputRevision) {
	out.due = CatchingUp
	if slices.ContainsFunc(out.sinks, r.fromNow) {
		out.due, out.staged = "", false
		return
	}
	for _, sink := range out.sinks {
		r.demand.add(sink)
		if r.filling(sink) {
			out.due = Filling
		}
		upstream := sink.dataSources()
		i := slices.IndexFunc(upstream, func(u *Step) bool { return u.RowsOnlyForJoin && r.filling(u) })
		if i >= 0 {
			r.demand.problems[sink] = fmt.Errorf("its rows would be missing while %s holds them back", upstream[i].label())
		}
	}
}

// rewrite is for an output that needs no publisher.
func (r *reviser) rewrite(out *outputRevision) {
	for _, sink := range out.sinks {
		switch {
		case sink.holdable() && (!sink.FromNow || len(out.had) > 0):
			_ = r.demand.hold(sink, r.before.Outputs[out.name].KeysFrom) // it is holdable
		case r.fromNow(sink) || sink.FromNow && len(out.had) == 0:
			out.due = ""
		case len(out.had) == 0:
			r.demand.add(sink)
		case slices.ContainsFunc(sink.dataSources(), r.filling):
			r.refuse("%s would repeat the changes to a table that must be built again", sink.label())
		default:
			out.due = "" // a stream cannot take back what it has had
		}
	}
}

// fromNow reports whether an output cannot be given its history, and has leave to do without.
func (r *reviser) fromNow(sink *Step) bool {
	trial := newDemand(r.demand.empty)
	trial.add(sink)
	obstructed := slices.ContainsFunc(trial.backfills, func(b backfillDemand) bool { return r.obstacle(b) != nil })
	return sink.FromNow && (len(trial.problems) > 0 || obstructed || slices.ContainsFunc(sink.dataSources(), r.onlyDelays))
}

func (r *reviser) checkOccupied() error {
	if len(r.Occupied) == 0 || r.Existing != RefuseExisting {
		return nil
	}
	return fmt.Errorf("%w: output topic %q has rows that this app did not write, and those that it does not derive would stay for good\n"+
		"Write to an empty topic, or set Config.ExistingRows (--existing-rows): TakeOver (take-over) deletes such rows once the app has caught up, and Share (share) leaves them to their writer",
		ErrIncompatible, r.Occupied[0])
}

func (r *reviser) recordOutputs(anew bool) {
	for _, out := range r.outputs {
		r.Definitions = slices.DeleteFunc(r.Definitions, func(d Definition) bool {
			return d.Kind == OutputResource && d.Name == out.name && (out.reason != "" || d.Abandoned)
		})
		for _, sink := range out.sinks {
			r.replace(r.outputDefinition(sink))
		}
		record := r.Outputs[out.name]
		if len(out.sinks) > 0 {
			set(&r.Outputs, out.name, r.revisedOutput(out, record))
			continue
		}
		for _, old := range out.had {
			old.Abandoned, old.Idle = old.Abandoned || out.removed || anew && record.Due != "", anew || old.Idle
			r.replace(old)
		}
		_, known := r.Outputs[out.name]
		if known && anew {
			record.Due, record.Staging = "", nil
			r.Outputs[out.name] = record
		}
		if out.removed {
			r.Actions = append(r.Actions, Action{"output " + out.name, "stop writing", "the topology no longer has it"})
		}
	}
}

func (r *reviser) revisedOutput(out *outputRevision, record Output) Output {
	var keysFrom []string
	if out.table() {
		record.Partitions = cmp.Or(record.Partitions, r.Before[out.name], r.Partitions[out.name])
		record.Shared = r.Existing == ShareExisting || record.Shared && r.Existing != TakeOverExisting
		for _, root := range out.sinks[0].keyRoots() {
			keysFrom = append(keysFrom, root.storeName())
		}
	}
	if out.reason == "" && record.Due != "" {
		return record
	}
	if !out.staged && out.due != "" && out.reason != "" {
		keysFrom = append(keysFrom, record.KeysFrom...) // until the scan is over
	}
	record.KeysFrom = slices.Compact(slices.Sorted(slices.Values(keysFrom)))
	if out.reason == "" {
		return record
	}
	record.Due, record.Staging = out.due, nil
	verb := "write again"
	if out.staged {
		verb, record.Staging = "write what differs", &Staging{Version: r.Version, Partitions: r.Partitions[out.name], Sweep: r.sweepOf(out, record)}
	} else if out.due == "" {
		verb, record.KeysFrom = "change from now", nil
	}
	r.Actions = append(r.Actions, Action{"output " + out.name, verb, out.reason})
	return record
}

func (r *reviser) sweepOf(out *outputRevision, record Output) task.Sweep {
	mixed := slices.ContainsFunc(r.steps, func(s *Step) bool { return s.Kind == Sink && s.Name == out.name && !s.Table })
	// The windows of records that have expired can be neither derived nor wrong.
	past := slices.ContainsFunc(out.sinks, func(s *Step) bool {
		return s.windowed() && overlap(sourceTopics(s), r.Expired)
	})
	before := r.before.Outputs[out.name].Staging
	switch {
	case mixed || past:
		return task.SweepNone
	case record.Shared:
		return task.SweepSigned
	case slices.Contains(r.Occupied, out.name) || before != nil && before.Sweep == task.SweepAll:
		return task.SweepAll
	}
	return task.SweepOwned
}
