package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirstreams/weir/internal/task"
)

// Facts are what a revision needs to know beside the manifest.
type Facts struct {
	Partitions map[string]int32 // of the topics that exist
	Before     map[string]int32 // as they were when the app last ran
	Placed     map[string]task.Placed
	Expired    []string // the inputs that have lost records since the app first read them
	Occupied   []string // the table outputs that hold rows, and that the manifest does not know

	// What has ended the last run, if it had the manifest's version.
	Misplaced *task.Misplaced
	Stale     *Stale

	Existing Existing
	Retired  []string // the steps that the user has given up
}

// Stale says that an input may have lost tombstones before they were read.
type Stale struct {
	Topic string
	At    int64 // the wall time, in Unix milliseconds
	Cause string
}

func (s *Stale) Error() string { return fmt.Sprintf("topic %q %s", s.Topic, s.Cause) }

// Existing says what becomes of the rows that an app finds in a table's output.
type Existing int

// The choices.
const (
	RefuseExisting Existing = iota
	TakeOverExisting
	ShareExisting
)

// A Revision is the manifest with which a graph can run, and how that differs from the last.
type Revision struct {
	Manifest
	Actions []Action
	// Exclusive says that no instance of the last release may run beside this one.
	Exclusive bool
}

// An Action is something that a revision does, in words.
type Action struct{ Subject, Verb, Reason string }

// A reviser works out one revision, on the graph as it is with no input rerouted.
type reviser struct {
	*Graph
	Facts
	Revision
	appID  string
	before *Manifest

	empty    map[*Step]string // the steps that begin empty, and the sources whose rows cannot be relied on, and why
	routes   map[string]Route
	demand   *demand
	outputs  []*outputRevision
	refusals []error
}

// Revise returns the manifest under which the graph gives what it would have computed from
// scratch, or refuses it. A store is never corrected. One that no longer fits begins empty under a
// new name, as does all that is downstream of it, and is filled as a demand finds out.
//
// A release may leave out a branch if it reads none of that branch's inputs. The branch then
// stands still, checkpoints and all, and a later release can take it up again.
func (g *Graph) Revise(appID string, before *Manifest, facts Facts) (*Revision, error) {
	named, err := g.under(&Manifest{Definitions: before.Definitions})
	if err != nil {
		return nil, err
	}
	r := &reviser{Graph: named, Facts: facts, Revision: Revision{Manifest: before.clone()}, appID: appID, before: before, empty: map[*Step]string{}}
	if len(before.Definitions) > 0 && len(before.Inputs) > 0 && (Definition{Inputs: before.Inputs}).among(r.reading()) == "" {
		return nil, Incompatible(fmt.Errorf("the app has read %q and the topology reads none of those; the AppID may belong to another program", before.Inputs))
	}
	r.compareSteps()
	r.routes = r.compareRoutes()
	r.decide()
	if err := r.refusal(); err != nil {
		return nil, err
	}
	anew, err := r.needsVersion()
	if err != nil {
		return nil, err
	}
	if anew {
		r.restartWork()
		r.routes = r.compareRoutes()
		r.decide()
		r.Version++
	}
	if err := r.refusal(); err != nil {
		return nil, err
	}
	r.record()
	err = r.recordTasks()
	return &r.Revision, err
}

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

func (r *reviser) reading() []string { return sourceTopics(r.steps...) }

func (r *reviser) wasRead(source *Step) bool { return r.wasReadTopic(source.Name) }

func (r *reviser) wasReadTopic(topic string) bool { return slices.Contains(r.before.Inputs, topic) }

// definitionsOf returns those that a step has now, and those that it had under the same names.
func (r *reviser) definitionsOf(s *Step) (now, old []Definition) {
	now = slices.DeleteFunc(definer{r.Graph, r.appID}.define(s), func(d Definition) bool { return d.Kind == OutputResource })
	for _, d := range now {
		if had := r.before.definition(d.Kind, d.Name); had.Name != "" && !had.Abandoned {
			old = append(old, had)
		}
	}
	return now, old
}

func (r *reviser) existed(s *Step) bool {
	_, old := r.definitionsOf(s)
	return len(old) > 0
}

func (r *reviser) compareSteps() {
	for _, s := range r.steps {
		now, old := r.definitionsOf(s)
		if len(old) < len(now) {
			r.empty[s] = "it is new"
		}
		for i := 0; i < len(now) && r.empty[s] == ""; i++ {
			if reason := r.difference(old[i], now[i], s); reason != "" {
				r.empty[s] = reason
			}
		}
	}
	if r.Stale != nil {
		r.empty[r.source(r.Stale.Topic)] = r.Stale.Error()
		set(&r.Reread, r.Stale.Topic, r.Stale.At)
	}
}

func (r *reviser) difference(old, now Definition, s *Step) string {
	switch {
	case old.From != now.From:
		return fmt.Sprintf("it was built by %s and is now built by %s", old.From, now.From)
	case old.Keys.differs(now.Keys):
		return fmt.Sprintf("it holds keys encoded as %s, and now has them as %s", old.Keys, now.Keys)
	case old.Values.differs(now.Values) && (!old.Relayed || !now.Relayed):
		return fmt.Sprintf("it may hold unread values encoded as %s, and now has them as %s", old.Values, now.Values)
	case old.Place != "" && old.Place != now.Place, old.Place == "" && now.Place != "" && r.placedOtherwise(old, s):
		return "its rows are now placed " + now.Place
	}
	return ""
}

// placedOtherwise is for a repartition of format 1, which says only whether a stream met a table in its tasks.
func (r *reviser) placedOtherwise(old Definition, s *Step) bool {
	met := slices.ContainsFunc(r.before.Definitions, func(d Definition) bool {
		return d.Kind == JoinResource && slices.Contains(strings.Split(strings.TrimPrefix(d.Name, "of "), ", "), old.Topic(r.appID))
	})
	return met && !r.joinsStreamToTable(s.sub) || !met && len(r.anchors(s.copartition)) > 0
}

// restartWork is for a new version, in which no scan or backfill of the last can go on.
func (r *reviser) restartWork() {
	for _, s := range r.steps {
		if _, old := r.definitionsOf(s); len(old) > 0 && old[0].Due == Filling && r.empty[s] == "" {
			r.empty[s] = "it was not yet complete"
		}
	}
	for _, out := range r.outputs {
		out.restarted = r.before.Outputs[out.name].Due == Filling
	}
}

// decide goes round until no more steps have to begin empty.
func (r *reviser) decide() {
	if r.outputs == nil {
		r.outputs = r.compareOutputs()
	}
	for again := true; again; {
		r.spread()
		r.refusals, r.demand = nil, newDemand(func(s *Step) bool { return s.keeps() && r.empty[s] != "" || s.Kind == Source && !r.wasRead(s) })
		for _, s := range r.steps {
			if r.needsHistory(s) {
				r.demand.add(s)
			} else if _, old := r.definitionsOf(s); r.empty[s] == "" && len(old) > 0 && old[0].Partial && slices.ContainsFunc(s.Children, r.leadsToHistory) {
				r.demand.rebuilds = append(r.demand.rebuilds, s)
			}
		}
		for _, out := range r.outputs {
			r.decideOutput(out)
		}
		again = len(r.demand.rebuilds) > 0
		for _, s := range r.demand.rebuilds {
			r.empty[s] = neededDownstream
		}
	}
	for _, s := range r.steps {
		r.checkStep(s)
	}
	r.checkRemovals()
	r.checkOrigins()
}

// spread empties all that is downstream of an empty step, but not the streams that only look it up.
func (r *reviser) spread() {
	for _, s := range r.steps {
		if from := r.emptyBefore(s); from != nil && s.keeps() && r.empty[s] == "" {
			switch {
			case from.Kind == Source:
				r.empty[s] = r.empty[from]
			case from.holdsStore() && slices.Contains(s.parents, from):
				r.empty[s] = fmt.Sprintf("its %s begins empty (%s)", from.label(), r.empty[from])
			default:
				r.empty[s] = "it follows " + from.label()
			}
		}
	}
}

func (s *Step) dataParents() []*Step {
	if s.Reach != 0 {
		return s.parents[:1]
	}
	return s.parents
}

func (s *Step) dataSources() []*Step { return reachable([]*Step{s}, (*Step).dataParents) }

// emptyBefore returns the nearest step upstream that begins empty, or nil.
func (r *reviser) emptyBefore(s *Step) *Step {
	upstream := s.dataSources()
	if i := slices.IndexFunc(upstream, func(u *Step) bool { return r.empty[u] != "" }); i >= 0 {
		return upstream[i]
	}
	return nil
}

// needsHistory is false for a new step that starts from now, and for the repartitions and
// source tables that are there only for such steps or for streams' outputs.
func (r *reviser) needsHistory(s *Step) bool {
	switch {
	case !s.keeps() || r.empty[s] == "" || s.holdsStore() || r.startsFromNow(s):
		return false
	case s.Shuffled || s.Kind == Root && !s.Stores:
		return slices.ContainsFunc(s.Children, r.leadsToHistory)
	}
	return true
}

func (r *reviser) startsFromNow(s *Step) bool { return s.FromNow && r.empty[s] != "" && !r.discards(s) }

const neededDownstream = "a step after it needs all that it has had"

// discards reports whether a step that begins empty gives up what it has kept, or a processor one of its stores.
func (r *reviser) discards(s *Step) bool {
	return r.existed(s) || slices.ContainsFunc(s.parents, func(store *Step) bool {
		return store.holdsStore() && r.existed(store) && r.empty[store] != "" && r.empty[store] != neededDownstream
	})
}

func (r *reviser) leadsToHistory(s *Step) bool {
	switch {
	case s.Kind == Sink || s.Kind == Router:
		return s.underTable() && !s.FromNow
	case s.Reach != 0 && s.FromNow, s.Channel:
		return false
	case s.keeps() && !s.holdsStore():
		return r.needsHistory(s)
	}
	return s.Reach != 0 || slices.ContainsFunc(s.Children, r.leadsToHistory)
}

// filling reports whether history is fetched for the step, or for one upstream of it.
func (r *reviser) filling(s *Step) bool {
	return r.demand.serves(s) || slices.ContainsFunc(s.dataSources(), r.demand.serves) ||
		s.holdsStore() && slices.ContainsFunc(s.Children, r.demand.serves)
}

const startFromNow = "; to start it from now, give it the option topology.FromNow"

// checkStep refuses what history cannot be given to, or would reach twice.
func (r *reviser) checkStep(s *Step) {
	cause := r.demand.problems[s]
	for _, b := range r.demand.backfills {
		if b.end == s {
			cause = cmp.Or(r.obstacle(b), cause)
		}
	}
	switch {
	case cause != nil:
	case s.Time != nil && r.empty[s] != "" && r.filling(s) && !s.parents[0].givesTable():
		cause = errors.New("it goes by event time, and cannot be given old records among new ones")
	case r.existed(s) && slices.ContainsFunc(reachable([]*Step{s}, (*Step).keyParents), r.startsFromNow):
		cause = errors.New("its records come from a step that starts from now")
	case s.Reach != 0 && !s.FromNow && r.filling(s.parents[1]):
		r.refusals = append(r.refusals, fmt.Errorf("%s would look up a table that is being filled, and miss rows; to let it, give it the option topology.FromNow", s.label()))
	case s.writesEvents():
		r.checkStreamOutput(s)
	}
	switch {
	case cause == nil:
	case s.Kind == Sink || s.Kind == Router:
		r.refusals = append(r.refusals, fmt.Errorf("%s must be written again, but %w%s", s.label(), cause, startFromNow))
	case r.existed(s) || s.hasStores():
		r.refusals = append(r.refusals, fmt.Errorf("%s must be built again, as %s, but %w%s", s.label(), r.empty[s], cause, r.adviceFor(s)))
	default:
		r.refusals = append(r.refusals, fmt.Errorf("%s is new, and %w%s", s.label(), cause, startFromNow))
	}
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
	return (s.Kind == Sink || s.Kind == Router) && !s.underTable()
}

func (r *reviser) checkStreamOutput(sink *Step) {
	upstream := sink.dataSources()
	if i := slices.IndexFunc(upstream, func(u *Step) bool { return u.keeps() && r.empty[u] != "" && (r.filling(u) || r.existed(u)) }); i >= 0 {
		r.refusals = append(r.refusals, fmt.Errorf("%s would lose records or repeat them, as it follows %s, which must be built: %s%s", sink.label(), upstream[i].label(), r.empty[upstream[i]], r.adviceFor(upstream[i])))
	}
}

// missing returns the stores and repartitions that the graph does not have: those whose inputs it
// still reads, and the others.
func (r *reviser) missing() (removed, idle []Definition) {
	var now []Definition
	for _, s := range r.steps {
		own, _ := r.definitionsOf(s)
		now = append(now, own...)
	}
	for _, old := range r.before.Definitions {
		switch {
		case old.Topic(r.appID) == "" || old.Abandoned || slices.ContainsFunc(now, old.is):
		case old.among(r.reading()) != "":
			removed = append(removed, old)
		default:
			idle = append(idle, old)
		}
	}
	return removed, idle
}

// checkRemovals refuses to drop what could not be had again.
func (r *reviser) checkRemovals() {
	removed, _ := r.missing()
	for _, old := range removed {
		feedsStream := slices.ContainsFunc(r.steps, func(s *Step) bool {
			return (s.Kind == Sink || s.Kind == Router) && !s.underTable() && old.among(sourceTopics(s)) != ""
		})
		switch expired := old.among(r.Expired); {
		case slices.Contains(r.Retired, old.Name):
		case old.Kind == RepartitionResource && !old.ForTables && feedsStream && strings.HasPrefix(old.From, "Repartition("):
			r.refusals = append(r.refusals, fmt.Errorf("%s is gone, and the records that wait in it would be lost to a stream's output; "+
				"put kstream.Repartition in its place, or if that is meant name it in Config.RetiredOutputs", old.Label()))
		case old.Kind == StoreResource && slices.ContainsFunc(r.steps, func(s *Step) bool { return s.Reach != 0 && s.Name == old.Name }):
			r.refusals = append(r.refusals, fmt.Errorf("%s is gone, and the records that wait in it would be lost; "+
				"give the join a Grace of a millisecond, or if that is meant name it in Config.RetiredOutputs", old.Label()))
		case old.Kind == StoreResource && expired != "":
			r.refusals = append(r.refusals, fmt.Errorf("%s is gone, and could not be built again, as topic %q no longer has all the records that were read from it; "+
				"if that is meant, name it in Config.RetiredOutputs", old.Label(), expired))
		}
	}
}

// needsVersion also finds out whether the last release can run beside this one.
func (r *reviser) needsVersion() (bool, error) {
	removed, _ := r.missing()
	reshaped := r.before.Due() && !r.definesAlike() || slices.ContainsFunc(r.steps, func(s *Step) bool {
		_, old := r.definitionsOf(s)
		return len(old) > 0 && old[0].Idle && old[0].Due != ""
	})
	r.Exclusive = len(removed) > 0 || reshaped || len(r.demand.backfills)+len(r.demand.scans)+len(r.demand.counted) > 0 ||
		slices.ContainsFunc(r.steps, func(s *Step) bool {
			return r.empty[s] != "" && s.keeps() && (r.existed(s) || r.reused(s) || slices.ContainsFunc(s.sources(), r.wasRead))
		}) || slices.ContainsFunc(r.outputs, (*outputRevision).changes)
	regrouped, err := r.regrouped()
	r.Exclusive = r.Exclusive || regrouped
	grown := slices.ContainsFunc(r.reading(), r.grew)
	anew := r.Exclusive || grown || !maps.EqualFunc(r.routes, r.before.Routes, sameRoute)
	// What the data has done is the same for every instance, and none of them can go on as it was.
	r.Exclusive = r.Exclusive && r.Misplaced == nil && r.Stale == nil && (!grown || !r.definesAlike()) && len(r.before.Inputs) > 0
	return anew, err
}

// reused reports whether the step has the name of one that was dropped.
func (r *reviser) reused(s *Step) bool {
	now, _ := r.definitionsOf(s)
	return slices.ContainsFunc(now, func(d Definition) bool { return r.before.definition(d.Kind, d.Name).Abandoned })
}

func (r *reviser) definesAlike() bool {
	now := r.Graph.definitions(r.appID)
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
		return slices.ContainsFunc(r.before.Tasks, func(old []string) bool { return !slices.Equal(old, now) && (Definition{Inputs: old}).among(now) != "" })
	}), nil
}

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
			d.Partial = s.Stored && !s.FromNow && !s.holdsStore() && !r.needsHistory(s) && slices.ContainsFunc(s.sources(), r.wasRead)
			s.version = d.version()
		}
		r.replace(d)
	}
	if verb := "build"; len(now) > 0 && r.empty[s] != "" && len(r.before.Inputs) > 0 {
		if !r.needsHistory(s) && !s.holdsStore() {
			verb = "start from now"
		}
		r.Actions = append(r.Actions, Action{now[len(now)-1].Label(), verb, r.empty[s]})
	}
}

func (r *reviser) replace(d Definition) {
	if i := slices.IndexFunc(r.Definitions, d.is); i >= 0 {
		r.Definitions[i] = d
	} else {
		r.Definitions = append(r.Definitions, d)
	}
}

func (r *reviser) recordTasks() error {
	p, err := r.PlanUnder(r.appID, &r.Manifest)
	if err != nil {
		return err
	}
	for _, sub := range p.Subs {
		now := sub.InputTopics()
		if !slices.ContainsFunc(r.Tasks, func(old []string) bool { return slices.Equal(old, now) }) {
			r.Tasks = append(slices.DeleteFunc(slices.Clone(r.Tasks), func(old []string) bool { return (Definition{Inputs: old}).among(now) != "" }), now)
		}
	}
	for _, b := range r.demand.backfills {
		if read := (Action{"input " + b.source.Name, "read again", "some steps lack its records"}); !slices.Contains(r.Actions, read) {
			r.Actions = append(r.Actions, read)
		}
	}
	return nil
}
