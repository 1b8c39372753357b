package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// ErrIncompatible is wrapped by the refusal of a topology that does not fit what
// its app has stored.
var ErrIncompatible = errors.New("the topology does not fit the app's earlier runs")

// Incompatible turns any reasons for a refusal into one error, with the way out.
func Incompatible(reasons ...error) error {
	if err := errors.Join(reasons...); err != nil {
		return fmt.Errorf("%w:\n%w\nUndo the change, or run %s", ErrIncompatible, err, task.UnderNewGeneration)
	}
	return nil
}

// A Manifest is what an app's earlier runs have left, and the work that is due on it. Together
// with a Graph it gives the Plan.
type Manifest struct {
	Definitions []Definition `json:"definitions"`
	Inputs      []string     `json:"inputs"` // every topic of the user's that it has ever read

	// Version grows with each change after which no task may go on under the plan that it had.
	Version int               `json:"version,omitempty"`
	Tasks   [][]string        `json:"tasks,omitempty"` // the topics that are read together in this version
	Outputs map[string]Output `json:"outputs,omitempty"`
	Routes  map[string]Route  `json:"routes,omitempty"`

	// Sampled stands in for what the checkpoints of format 1 do not say of the inputs. One whose
	// keys fit no partitioner is taken to have a producer with its own, and is not checked.
	Sampled map[string]task.Placed `json:"sampled,omitempty"`
	// Split are the inputs whose keys have moved where this generation could not follow.
	Split []string `json:"split,omitempty"`
	// Reread has the wall time at which an input was found to have lost tombstones, and was read again.
	Reread    map[string]int64 `json:"reread,omitempty"`
	Leftovers []string         `json:"leftovers,omitempty"` // internal topics to delete

	Building *Building `json:"building,omitempty"`
	Handover *Handover `json:"handover,omitempty"`
}

// Building says that a generation has yet to take the outputs over from its predecessor.
type Building struct {
	Predecessor int      `json:"predecessor"`
	Inputs      []string `json:"inputs"` // those of the predecessor that are still the topics that it read
}

// A Handover says that a later generation takes the outputs over.
type Handover struct {
	Successor int `json:"successor"`
	// Done says that no task may run any more. Until then they take no input, and pass on all that they have.
	Done bool `json:"done,omitempty"`
}

// A Definition says how something lasting is derived: a store, a repartition topic, or the
// output of a table. If it changes, what was kept no longer fits.
type Definition struct {
	Kind   Resource `json:"kind"`
	Name   string   `json:"name"`
	From   string   `json:"from"`
	Inputs []string `json:"inputs"` // the user's topics upstream of it
	// Task is the topics that a store's tasks read, as format 1 needs to know.
	Task []string `json:"task,omitempty"`

	Keys        Encoding `json:"keys,omitzero"`
	Values      Encoding `json:"values,omitzero"`       // of a stream's repartition
	Place       string   `json:"place,omitempty"`       // of a repartition's rows
	Partitioner string   `json:"partitioner,omitempty"` // of a table's output
	// Relayed says that the Values are encoded as those of an input. Two serdes
	// that both read that topic then read each other's records too.
	Relayed bool `json:"relayed,omitempty"`
	// ForTables says that no record of a stream's repartition goes on to an output but through a table.
	ForTables bool `json:"forTables,omitempty"`

	// Since is the version in which it began empty. If an earlier one had its name, it is Renamed
	// after that version.
	Since   int  `json:"since,omitempty"`
	Renamed bool `json:"renamed,omitempty"`
	Due     Due  `json:"due,omitempty"`
	// Partial marks a store that was given no history, as no step after it needed any.
	Partial bool `json:"partial,omitempty"`
	// Idle marks the part of a branch that a release has left out, inputs and all.
	Idle bool `json:"idle,omitempty"`
	// Abandoned marks one whose inputs have been read without it.
	Abandoned bool `json:"abandoned,omitempty"`
}

// Due says why a store, a repartition or an output is not yet complete.
type Due string

// The reasons.
const (
	// CatchingUp is for one that gets all of its inputs as they are read.
	CatchingUp Due = "catching up"
	// Filling is for one that must be given what was read before it was there.
	Filling Due = "filling"
)

// Resource is a kind of thing that outlives a release.
type Resource string

// The kinds of Definition. Only format 1 has the last two, for the topics that a merge or a join reads together.
const (
	StoreResource       Resource = "store"
	RepartitionResource Resource = "repartition"
	OutputResource      Resource = "output"
	MergeResource       Resource = "merge"
	JoinResource        Resource = "join"
)

// Label names the thing that is defined.
func (d Definition) Label() string { return string(d.Kind) + " " + d.Name }

// Topic returns that of a store or a repartition, and otherwise "".
func (d Definition) Topic(appID string) string {
	switch d.Kind {
	case StoreResource:
		return ChangelogTopic(appID, versioned(d.Name, d.version()))
	case RepartitionResource:
		return RepartitionTopic(appID, versioned(d.Name, d.version()))
	}
	return ""
}

func (d Definition) version() int {
	if d.Renamed {
		return d.Since
	}
	return 0
}

func versioned(name string, version int) string {
	if version == 0 {
		return name
	}
	return fmt.Sprintf("%s.v%d", name, version)
}

// is reports whether two definitions are of one thing. An output has one for
// each of its writers.
func (d Definition) is(other Definition) bool {
	return d.Label() == other.Label() && (d.Kind != OutputResource || d.From == other.From)
}

// among returns one of the definition's inputs that is among some topics, or "".
func (d Definition) among(topics []string) string {
	for _, input := range d.Inputs {
		if slices.Contains(topics, input) {
			return input
		}
	}
	return ""
}

// overlap reports whether two lists have a topic in common.
func overlap(topics, others []string) bool {
	return slices.ContainsFunc(topics, func(topic string) bool { return slices.Contains(others, topic) })
}

// An Encoding is what is known of the bytes that a serde writes. Either part is
// empty if it is not known, and then stands in the way of no upgrade.
type Encoding struct {
	Family string `json:"family,omitempty"`
	Layout string `json:"layout,omitempty"`
}

func (e Encoding) differs(other Encoding) bool {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	return differ(e.Family, other.Family) || differ(e.Layout, other.Layout)
}

func (e Encoding) String() string {
	if e.Layout == "" {
		return e.Family
	}
	return e.Family + " (" + e.Layout + ")"
}

// An Output is what the app knows of a topic that it writes a table to.
type Output struct {
	// Partitions are those that its rows are placed over. They stay when the topic gains more, as
	// nothing would order a row in a new partition and its tombstone in the old.
	Partitions int32    `json:"partitions,omitempty"`
	Shared     bool     `json:"shared,omitempty"`
	KeysFrom   []string `json:"keysFrom,omitempty"` // the stores that between them have the key of each row
	Due        Due      `json:"due,omitempty"`
	Staging    *Staging `json:"staging,omitempty"`
}

// Staging says that an output's rows go through a task.Publisher.
type Staging struct {
	Version    int        `json:"version"` // in which it began
	Partitions int32      `json:"partitions"`
	Sweep      task.Sweep `json:"sweep,omitempty"`
}

func (s *Staging) name(output string) string { return versioned(output+".staged", s.Version) }

// A Route says that an input's keys have moved, so that its records go through a repartition to
// where their state lies.
type Route struct {
	Version int `json:"version"` // in which it began
	// Home is where that is. With none, the input has a repartition anyway, which began in version Through.
	Home    *Home `json:"home,omitempty"`
	Through int   `json:"through,omitempty"`
	// Latest says that the input was read only as a table when the route began.
	Latest bool `json:"latest,omitempty"`
	// Seeding says that a table has yet to learn the times of the records that it took before.
	Seeding bool `json:"seeding,omitempty"`
}

// A Home is how keys were placed while their state was built.
type Home struct {
	task.Placed       // by one partitioner
	Partitions  int32 `json:"partitions"`
	// Anew says that the state was built under this home, whatever the records had shown before.
	Anew bool `json:"anew,omitempty"`
}

func (r Route) moved(input string) string  { return versioned(input+".moved", r.Version) }
func (r Route) latest(input string) string { return versioned(input+".latest", r.Version) }

// StepTopics lists the internal topics that the manifest names, of which a route's changelog may not exist.
func (m *Manifest) StepTopics(appID string) (repartitions, changelogs []string) {
	for _, d := range m.Definitions {
		if d.Kind == RepartitionResource && !d.Abandoned {
			repartitions = append(repartitions, d.Topic(appID))
		} else if d.Kind == StoreResource && !d.Abandoned {
			changelogs = append(changelogs, d.Topic(appID))
		}
	}
	for _, input := range slices.Sorted(maps.Keys(m.Routes)) {
		changelogs = append(changelogs, ChangelogTopic(appID, m.Routes[input].latest(input)))
		if m.Routes[input].Home != nil {
			repartitions = append(repartitions, RepartitionTopic(appID, m.Routes[input].moved(input)))
		}
	}
	for _, output := range slices.Sorted(maps.Keys(m.Outputs)) {
		s := m.Outputs[output].Staging
		if s != nil {
			repartitions, changelogs = append(repartitions, RepartitionTopic(appID, s.name(output))), append(changelogs, ChangelogTopic(appID, s.name(output)))
		}
	}
	return repartitions, changelogs
}

// Repartition returns the topic of the repartition with a name, or "" if there is none.
func (m *Manifest) Repartition(appID, name string) string {
	return m.definition(RepartitionResource, name).Topic(appID)
}

// Due reports whether any work is.
func (m *Manifest) Due() bool {
	return m.Building != nil || slices.ContainsFunc(m.Definitions, func(d Definition) bool { return d.Due != "" && !d.Idle }) ||
		slices.ContainsFunc(slices.Collect(maps.Values(m.Outputs)), func(o Output) bool { return o.Due != "" }) ||
		slices.ContainsFunc(slices.Collect(maps.Values(m.Routes)), func(r Route) bool { return r.Seeding })
}

// Completed returns the manifest once all tasks have ended the last stage of a plan.
func (m *Manifest) Completed(appID string) Manifest {
	next := m.clone()
	if m.Handover != nil {
		next.Version, next.Handover = m.Version+1, &Handover{Successor: m.Handover.Successor, Done: true}
		return next
	}
	for i, d := range next.Definitions {
		if !d.Idle {
			next.Definitions[i].Due = ""
		}
	}
	for input, route := range next.Routes {
		route.Seeding = false
		next.Routes[input] = route
	}
	for topic, out := range next.Outputs {
		if out.Staging != nil || m.Building != nil {
			next.Version = m.Version + 1
		}
		out.Due = CatchingUp
		if m.Building == nil || out.Staging == nil {
			out.Due, out.Staging = "", nil
		}
		next.Outputs[topic] = out
	}
	if m.Building != nil {
		next.Version, next.Building = m.Version+1, nil
	}
	next.leave(m, appID)
	return next
}

// leave adds to the leftovers what another manifest has and this one does not.
func (m *Manifest) leave(before *Manifest, appID string) {
	kept := slices.Concat(m.StepTopics(appID))
	gone := slices.DeleteFunc(slices.Concat(before.StepTopics(appID)), func(topic string) bool { return slices.Contains(kept, topic) })
	m.Leftovers = append(m.Leftovers, gone...)
}

// clone shares only what is never changed in place.
func (m *Manifest) clone() Manifest {
	next := *m
	next.Definitions, next.Leftovers = slices.Clone(m.Definitions), slices.Clone(m.Leftovers)
	next.Outputs, next.Routes, next.Reread = maps.Clone(m.Outputs), maps.Clone(m.Routes), maps.Clone(m.Reread)
	return next
}

// definition returns that of a store or a repartition, which has no Name if there is none.
func (m *Manifest) definition(kind Resource, name string) Definition {
	i := slices.IndexFunc(m.Definitions, func(d Definition) bool { return d.Kind == kind && d.Name == name })
	if i >= 0 {
		return m.Definitions[i]
	}
	return Definition{}
}

func set[V any](in *map[string]V, key string, value V) {
	if *in == nil {
		*in = map[string]V{}
	}
	(*in)[key] = value
}
