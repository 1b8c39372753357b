package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirstreams/weir/internal/task"
)

func (r *reviser) refusal() error {
	if err := r.checkOccupied(); err != nil || len(r.refusals) == 0 {
		return err
	}
	switch {
	case r.Stale != nil:
		return fmt.Errorf("%w:\n%w\n%w\nRun %s", ErrIncompatible, r.Stale, errors.Join(r.refusals...), task.UnderNewGeneration)
	case len(r.Split) > len(r.before.Split) || slices.ContainsFunc(r.Split, r.wasReadTopic):
		return &SplitError{r.Split, errors.Join(r.refusals...)}
	}
	return Incompatible(r.refusals...)
}

const startFromNow = "; to start it from now, give it the option topology.FromNow"

func (r *reviser) refuse(format string, args ...any) {
	r.refusals = append(r.refusals, fmt.Errorf(format, args...))
}

func (r *reviser) checkAll() {
	for _, s := range r.steps {
		r.checkStep(s)
	}
	r.checkRemovals()
	r.checkOrigins()
}

// checkStep refuses what history cannot be given to, or would reach twice.
func (r *reviser) checkStep(s *Step) {
	switch cause := r.whyUnfillable(s); {
	case cause == nil && s.Reach != 0 && !s.FromNow && r.filling(s.parents[1]):
		r.refuse("%s would look up a table that is being filled, and miss rows; to let it, give it the option topology.FromNow", s.label())
	case cause == nil && s.writesEvents():
		r.checkStreamOutput(s)
	case cause == nil:
	case s.isOutput():
		r.refuse("%s must be written again, but %w%s", s.label(), cause, startFromNow)
	case r.existed(s) || s.hasStores():
		r.refuse("%s must be built again, as %s, but %w%s", s.label(), r.empty[s], cause, r.adviceFor(s))
	default:
		r.refuse("%s is new, and %w%s", s.label(), cause, startFromNow)
	}
}

// whyUnfillable returns why a step cannot be given the history that it needs, or nil.
func (r *reviser) whyUnfillable(s *Step) error {
	cause := r.demand.problems[s]
	for _, b := range r.demand.backfills {
		if b.end == s {
			cause = cmp.Or(r.obstacle(b), cause)
		}
	}
	timedStream := s.Time != nil && !s.parents[0].givesTable()
	switch {
	case cause != nil:
		return cause
	case timedStream && r.empty[s] != "" && r.filling(s):
		return errors.New("it goes by event time, and cannot be given old records among new ones")
	case r.existed(s) && slices.ContainsFunc(reachable([]*Step{s}, (*Step).keyParents), r.startsFromNow):
		return errors.New("its records come from a step that starts from now")
	}
	return nil
}

// obstacle returns why an input cannot be read again for a step, or nil.
func (r *reviser) obstacle(b backfillDemand) error {
	if slices.Contains(r.Expired, b.source.Name) {
		return fmt.Errorf("topic %q no longer has all the records that were read from it", b.source.Name)
	}
	return r.disordered(b)
}

// adviceFor says how a step can do without its history. One that has stored something needs a new name for that.
func (r *reviser) adviceFor(s *Step) string {
	switch {
	case !r.discards(s):
		return startFromNow
	case s.hasStores():
		return startFromNow + ", and new names to its stores and timers"
	}
	return startFromNow + " and a new name"
}

// writesEvents reports whether a stream's records leave the app at the step, where none can be taken back.
func (s *Step) writesEvents() bool {
	if s.Op == "ForEach" {
		return !slices.ContainsFunc(s.dataSources(), func(u *Step) bool { return u.Table })
	}
	return s.isOutput() && !s.underTable()
}

func (r *reviser) checkStreamOutput(sink *Step) {
	for _, u := range sink.dataSources() {
		if u.keeps() && r.empty[u] != "" && (r.filling(u) || r.existed(u)) {
			r.refuse("%s would lose records or repeat them, as it follows %s, which must be built: %s%s", sink.label(), u.label(), r.empty[u], r.adviceFor(u))
			return
		}
	}
}

// checkRemovals refuses to drop what could not be had again.
func (r *reviser) checkRemovals() {
	const ifMeant = "if that is meant, name it in Config.RetiredOutputs"
	removed, _ := r.missing()
	for _, old := range removed {
		isItsJoin := func(s *Step) bool { return s.Reach != 0 && s.Name == old.Name }
		switch expired := old.among(r.Expired); {
		case slices.Contains(r.Retired, old.Name):
		case old.Kind == RepartitionResource && r.mayHoldEvents(old):
			r.refuse("%s is gone, and the records that wait in it would be lost to a stream's output; put kstream.Repartition in its place, or %s", old.Label(), ifMeant)
		case old.Kind == StoreResource && slices.ContainsFunc(r.steps, isItsJoin):
			r.refuse("%s is gone, and the records that wait in it would be lost; give the join a Grace of a millisecond, or %s", old.Label(), ifMeant)
		case old.Kind == StoreResource && expired != "":
			r.refuse("%s is gone, and could not be built again, as topic %q no longer has all the records that were read from it; %s", old.Label(), expired, ifMeant)
		}
	}
}

// mayHoldEvents reports whether a repartition's unread records may be on their way to a stream's output that is still there.
func (r *reviser) mayHoldEvents(repartition Definition) bool {
	ofStream := strings.HasPrefix(repartition.From, "Repartition(")
	return ofStream && !repartition.ForTables && slices.ContainsFunc(r.steps, func(s *Step) bool {
		return s.writesEvents() && overlap(repartition.Inputs, sourceTopics(s))
	})
}
