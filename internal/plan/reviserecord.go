package plan

import (
	"slices"
)

func (r *reviser) record() {
	anew := r.Version > r.before.Version
	r.Inputs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Inputs, r.reading()))))
	removed, idle := r.missing()
	for _, old := range removed {
		r.Actions = append(r.Actions, Action{old.Label(), "drop", "the topology no longer has it"})
		r.replace(Definition{Kind: old.Kind, Name: old.Name, Inputs: old.Inputs, Abandoned: true})
	}
	for _, old := range idle {
		old.Idle = old.Idle || anew
		r.replace(old)
	}
	for _, s := range r.steps {
		r.recordStep(s, anew)
	}
	r.recordOutputs(anew)
	r.recordRoutes(r.routes)
	if anew {
		r.Definitions = slices.DeleteFunc(r.Definitions, func(d Definition) bool { return d.Kind != OutputResource && d.Topic(r.appID) == "" })
	}
	r.leave(r.before, r.appID)
}

func (r *reviser) recordStep(s *Step, anew bool) {
	now, old := r.definitionsOf(s)
	renamed := r.existed(s) || r.reused(s)
	for i, d := range now {
		switch {
		case r.empty[s] == "":
			d.Since, d.Renamed, d.Due, d.Partial = old[i].Since, old[i].Renamed, old[i].Due, old[i].Partial
			d.Keys, d.Values, d.Relayed = old[i].Keys, old[i].Values, old[i].Relayed
			if old[i].Idle && anew {
				d.Due = CatchingUp
			}
		case anew:
			d.Since, d.Renamed, d.Due = r.Version, renamed, CatchingUp
			if r.filling(s) {
				d.Due = Filling
			}
			d.Partial = r.staysPartial(s)
			s.version = d.version()
		}
		r.replace(d)
	}
	if len(now) > 0 && r.empty[s] != "" && len(r.before.Inputs) > 0 {
		verb := "build"
		if !r.needsHistory(s) && !s.holdsStore() {
			verb = "start from now"
		}
		r.Actions = append(r.Actions, Action{now[len(now)-1].Label(), verb, r.empty[s]})
	}
}

// staysPartial reports whether a new table goes without its earlier rows only because no step needs them yet.
func (r *reviser) staysPartial(s *Step) bool {
	keepsRows := s.Stored && !s.holdsStore() && !r.onlyDelays(s)
	return keepsRows && !s.FromNow && !r.needsHistory(s) && slices.ContainsFunc(s.sources(), r.wasRead)
}

func (r *reviser) replace(d Definition) {
	i := slices.IndexFunc(r.Definitions, d.is)
	if i < 0 {
		r.Definitions = append(r.Definitions, d)
		return
	}
	r.Definitions[i] = d
}

func (r *reviser) recordTasks() error {
	p, err := r.PlanUnder(r.appID, &r.Manifest)
	if err != nil {
		return err
	}
	for _, sub := range p.Subs {
		now := sub.InputTopics()
		if !slices.ContainsFunc(r.Tasks, func(old []string) bool { return slices.Equal(old, now) }) {
			r.Tasks = append(slices.DeleteFunc(slices.Clone(r.Tasks), func(old []string) bool { return overlap(old, now) }), now)
		}
	}
	for _, b := range r.demand.backfills {
		read := Action{"input " + b.source.Name, "read again", "some steps lack its records"}
		if !slices.Contains(r.Actions, read) {
			r.Actions = append(r.Actions, read)
		}
	}
	return nil
}
