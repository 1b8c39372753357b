package streams

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirstreams/weir/internal/kafka/topics"
	"github.com/weirstreams/weir/internal/plan"
)

// ExistingRows says what becomes of the rows that an app finds in a table's output which it has
// never written. As text it is "refuse", "take-over" or "share".
type ExistingRows int

// The choices for [Config.ExistingRows].
const (
	// Refuse makes Run fail with [ErrIncompatible].
	Refuse = ExistingRows(plan.RefuseExisting)
	// TakeOver leaves the output as it is until the app has caught up. It then deletes the rows
	// that the app does not derive, and writes those that differ.
	TakeOver = ExistingRows(plan.TakeOverExisting)
	// Share leaves other writers' rows alone, then and at every later rebuild. The app tells its
	// own by the header "weir.app".
	Share = ExistingRows(plan.ShareExisting)
)

var existingNames = []string{Refuse: "refuse", TakeOver: "take-over", Share: "share"}

func (e ExistingRows) known() bool { return e >= Refuse && e <= Share }

func (e ExistingRows) String() string {
	if !e.known() {
		return fmt.Sprintf("ExistingRows(%d)", int(e))
	}
	return existingNames[e]
}

// MarshalText implements [encoding.TextMarshaler].
func (e ExistingRows) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler], for flags and files.
func (e *ExistingRows) UnmarshalText(text []byte) error {
	i := slices.Index(existingNames, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not one of refuse, take-over and share", text)
	}
	*e = ExistingRows(i)
	return nil
}

// A Start says where a new app begins in the topics that it reads as streams. A table's topic is always
// read whole. The zero value is the earliest records. A new generation begins where the last one did.
//
// As text it is "earliest", "end", a time such as "2026-01-31T12:00:00Z", or "group:" and a name.
type Start struct{ at topics.Start }

// AtEarliest is as the zero value for a new app. It has a new generation built from all that its
// inputs hold, even if they have lost records which the last one has read.
func AtEarliest() Start { return Start{topics.Start{Earliest: true}} }

// AtEnd leaves out the records that are there when the app first starts.
func AtEnd() Start { return Start{topics.Start{End: true}} }

// AtTime begins each partition at its first record whose Kafka timestamp is t or later.
func AtTime(t time.Time) Start { return Start{topics.Start{Time: t.UTC()}} }

// AtGroup goes on from the offsets of another consumer group, which must have no members. A
// partition in which that has none is read from its start.
func AtGroup(group string) Start { return Start{topics.Start{Group: group}} }

const groupPrefix = "group:"

func (s Start) String() string {
	switch {
	case s.at.Earliest:
		return "earliest"
	case s.at.End:
		return "end"
	case s.at.Group != "":
		return groupPrefix + s.at.Group
	case !s.at.Time.IsZero():
		return s.at.Time.Format(time.RFC3339Nano)
	}
	return ""
}

// MarshalText implements [encoding.TextMarshaler].
func (s Start) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler], for flags and files.
func (s *Start) UnmarshalText(text []byte) error {
	group, isGroup := strings.CutPrefix(string(text), groupPrefix)
	switch at, err := time.Parse(time.RFC3339Nano, string(text)); {
	case len(text) == 0:
		*s = Start{}
	case string(text) == "earliest":
		*s = AtEarliest()
	case string(text) == "end":
		*s = AtEnd()
	case isGroup && group != "":
		*s = AtGroup(group)
	case err == nil:
		*s = AtTime(at)
	default:
		return fmt.Errorf("%q is not earliest, end, a time such as 2026-01-31T12:00:00Z, or group:NAME", text)
	}
	return nil
}

// A ReleasePlan is what starting an app would do to what its earlier runs have stored.
type ReleasePlan struct {
	Actions []ReleaseAction `json:"actions"`
	Creates []string        `json:"creates"` // topics
	Deletes []string        `json:"deletes"` // internal topics, once the change is complete
	// Exclusive says that it waits until every instance of the last release has stopped.
	Exclusive bool `json:"exclusive"`
	// Succeeds is the generation that serves until this one has caught up, or 0.
	Succeeds int `json:"succeeds,omitempty"`
}

// A ReleaseAction is one thing that a release does, in words.
type ReleaseAction struct {
	Subject string `json:"subject"` // such as "store totals" or "output families"
	Verb    string `json:"verb"`    // such as "build" or "write again"
	Reason  string `json:"reason"`

	_ [0]func() // forbids ==, so that any field can be added
}

// Plan returns what [App.Run] would do at its start, or the error with which it would be refused.
// It changes nothing, and may be called while another release runs.
func (a *App) Plan(ctx context.Context) (ReleasePlan, error) {
	revision, created, err := a.runtime.Preview(ctx)
	if err != nil {
		return ReleasePlan{}, err
	}
	p := ReleasePlan{Actions: []ReleaseAction{}, Creates: append([]string{}, created...), Deletes: append([]string{}, revision.Leftovers...), Exclusive: revision.Exclusive}
	for _, action := range revision.Actions {
		p.Actions = append(p.Actions, ReleaseAction{Subject: action.Subject, Verb: action.Verb, Reason: action.Reason})
	}
	if revision.Building != nil {
		p.Succeeds = revision.Building.Predecessor
	}
	return p, nil
}

// String gives the plan a line at a time.
func (p ReleasePlan) String() string {
	var lines []string
	if p.Succeeds > 0 {
		lines = append(lines, fmt.Sprintf("build everything beside generation %d, then take over and delete its topics", p.Succeeds))
	}
	if p.Exclusive {
		lines = append(lines, "wait until the instances of the last release have stopped")
	}
	for _, a := range p.Actions {
		lines = append(lines, fmt.Sprintf("%s: %s, as %s", a.Subject, a.Verb, a.Reason))
	}
	for _, topic := range p.Creates {
		lines = append(lines, "create topic "+topic)
	}
	for _, topic := range p.Deletes {
		lines = append(lines, "delete topic "+topic)
	}
	if len(lines) == 0 {
		return "nothing changes"
	}
	return strings.Join(lines, "\n")
}

// A ChangeStatus is how far the work has come that a release, a new generation or keys that have moved call for.
type ChangeStatus struct {
	// Stage counts from 1 to Stages. Both are 0 while the instance waits for another release to stop.
	Stage   int    `json:"stage"`
	Stages  int    `json:"stages"`
	Waiting string `json:"waiting,omitempty"` // for what, if that is not the app's own tasks
	// Building says that this generation has yet to take over, for which the instance is NotReady.
	Building bool `json:"building,omitempty"`

	Work []WorkStatus `json:"work"` // of this instance's tasks
}

// A WorkStatus is the progress of one scan of a store, or second reading of a topic, since its tasks last started.
type WorkStatus struct {
	What  string `json:"what"`
	Done  int64  `json:"done"`            // rows or offsets
	Total int64  `json:"total,omitempty"` // if it is known

	_ [0]func() // forbids ==, so that any field can be added
}
