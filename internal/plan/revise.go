package plan

import (
	"fmt"
	"slices"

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
	Misplaced *task.MisplacedError
	Stale     *StaleError

	Existing Existing
	Retired  []string // the steps that the user has given up
}

// A StaleError says that an input may have lost tombstones before they were read.
type StaleError struct {
	Topic string
	At    int64 // the wall time, in Unix milliseconds
	Cause string
}

func (s *StaleError) Error() string { return fmt.Sprintf("topic %q %s", s.Topic, s.Cause) }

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
	if len(before.Definitions) > 0 && len(before.Inputs) > 0 && !overlap(before.Inputs, r.reading()) {
		return nil, Incompatible(fmt.Errorf("the app has read %q and the topology reads none of those; the AppID may belong to another program", before.Inputs))
	}
	r.compareSteps()
	r.outputs = r.compareOutputs()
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

func (r *reviser) reading() []string { return sourceTopics(r.steps...) }

func (r *reviser) wasRead(source *Step) bool { return r.wasReadTopic(source.Name) }

func (r *reviser) wasReadTopic(topic string) bool { return slices.Contains(r.before.Inputs, topic) }
