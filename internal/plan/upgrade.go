package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// ErrIncompatible is wrapped by the refusal of a topology that does not fit what
// its app has stored.
var ErrIncompatible = errors.New("the topology does not fit the app's earlier runs")

// A Definition says how something lasting is derived: a store, a repartition
// topic, the output of a table, or the checkpoints of merged or joined topics.
// If it changes, what was kept no longer fits.
type Definition struct {
	Kind   Resource `json:"kind"`
	Name   string   `json:"name"`
	From   string   `json:"from"`
	Inputs []string `json:"inputs"` // the user's topics upstream of it

	// Task is the topics that a store's tasks read. They share one checkpoint.
	Task []string `json:"task,omitempty"`

	Keys   Encoding `json:"keys,omitzero"`
	Values Encoding `json:"values,omitzero"` // of a stream's repartition

	Partitioner string `json:"partitioner,omitempty"` // of a table's output

	// Relayed says that the Values are encoded as those of an input. Two serdes
	// that both read that topic then read each other's records too.
	Relayed bool `json:"relayed,omitempty"`

	// Abandoned marks an output whose inputs have been read without it.
	Abandoned bool `json:"abandoned,omitempty"`
}

// Resource is a kind of thing that outlives a release.
type Resource string

// The kinds of Definition.
const (
	StoreResource       Resource = "store"
	RepartitionResource Resource = "repartition"
	OutputResource      Resource = "output"
	MergeResource       Resource = "merge"
	JoinResource        Resource = "join"
)

// readTogether has a word for the topics of each kind that stands for shared checkpoints.
var readTogether = map[Resource]string{MergeResource: "merged", JoinResource: "joined"}

// Label names the thing that is defined.
func (d Definition) Label() string { return string(d.Kind) + " " + d.Name }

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

// CheckUpgrade refuses a plan that would give wrong results after runs with
// other definitions, which have read some topics already.
//
// A plan may leave out a branch if it reads none of that branch's inputs. The
// branch then stands still, checkpoints and all, and a later release can take it
// up again. That is what lets a release that added one be rolled back.
func (p *Plan) CheckUpgrade(before []Definition, read []string) error {
	reading := p.InputTopics()
	var errs, regrouped []error
	for _, now := range p.Definitions {
		i := slices.IndexFunc(before, now.is)
		if i < 0 {
			errs = append(errs, p.checkNew(now, before, read))
			continue
		}
		errs = append(errs, checkKept(before[i], now))
		if !slices.Equal(before[i].Task, now.Task) {
			regrouped = append(regrouped, fmt.Errorf("%s was kept by tasks that read %q and would now be kept by tasks that read %q, which have no checkpoint to go on from; keep the joins between those topics as they were",
				now.Label(), before[i].Task, now.Task))
		}
	}
	for _, old := range p.Missing(before) {
		retired := old.Abandoned || old.Kind == OutputResource && slices.Contains(p.Retired, old.Name)
		if input := old.among(reading); input != "" && !retired {
			errs = append(errs, goneError(old, input))
		}
	}
	if errors.Join(errs...) == nil {
		errs = regrouped // which would only echo any other reason
	}
	if len(before) > 0 && len(read) > 0 && (Definition{Inputs: read}).among(reading) == "" {
		errs = append(errs, fmt.Errorf("the app has read %q and the topology reads none of those; the AppID may belong to another program", read))
	}
	return Incompatible(errs...)
}

func checkKept(old, now Definition) error {
	switch {
	case old.From != now.From:
		return rebuiltError(old, now)
	case old.Abandoned:
		return fmt.Errorf("%s was retired by another release, and lacks the changes since; run a release without it", now.Label())
	case old.Keys.differs(now.Keys):
		return fmt.Errorf("%s holds keys encoded as %s and would now look for them as %s; keep the key's serde and schema as they were",
			now.Label(), old.Keys, now.Keys)
	case old.Partitioner != now.Partitioner && old.Partitioner != "" && now.Partitioner != "":
		return fmt.Errorf("%s holds rows placed by partitioner %s and would now place them by %s, which leaves the old ones behind", now.Label(), old.Partitioner, now.Partitioner)
	case old.Values.differs(now.Values) && (!old.Relayed || !now.Relayed):
		return fmt.Errorf("%s may hold unread values encoded as %s and would now read them as %s; keep the serde of the values that enter it",
			now.Label(), old.Values, now.Values)
	}
	return nil
}

func (p *Plan) checkNew(now Definition, before []Definition, read []string) error {
	input := now.among(read)
	if input == "" {
		return nil
	}
	for _, old := range p.Missing(before) {
		if old.Label() == now.Label() && !old.Abandoned {
			return rebuiltError(old, now)
		}
	}
	if how, ok := readTogether[now.Kind]; ok {
		return fmt.Errorf("%s is new, and its tasks have no checkpoint that says how far topic %q has been read; keep the %s topics as they were", now.Label(), input, how)
	}
	if now.Kind == RepartitionResource {
		return fmt.Errorf("%s is new, and would put keys in other partitions than those already read from topic %q; a step that changes keys makes one appear before GroupByKey or ToTable",
			now.Label(), input)
	}
	return fmt.Errorf("%s is new, and would lack all that has been read from topic %q", now.Label(), input)
}

func rebuiltError(old, now Definition) error {
	return fmt.Errorf("%s was built by %s and would now be built by %s; the rows that it holds would keep their old results", now.Label(), old.From, now.From)
}

func goneError(old Definition, input string) error {
	if old.Kind == OutputResource {
		return fmt.Errorf("%s is gone while topic %q is still read, and could never be brought back; if that is meant, name it in Config.RetiredOutputs", old.Label(), input)
	}
	if how, ok := readTogether[old.Kind]; ok {
		return fmt.Errorf("%s is gone, and only its tasks' checkpoints say how far topic %q has been read; keep the %s topics as they were", old.Label(), input, how)
	}
	if old.Kind == RepartitionResource {
		return fmt.Errorf("%s is gone while topic %q is still read, and the records that wait in it would be lost", old.Label(), input)
	}
	return fmt.Errorf("%s is gone while topic %q is still read, and what it holds would fall behind for good", old.Label(), input)
}

// Missing returns the definitions that the plan does not have.
func (p *Plan) Missing(before []Definition) []Definition {
	return slices.DeleteFunc(slices.Clone(before), func(old Definition) bool { return slices.ContainsFunc(p.Definitions, old.is) })
}

// Extend returns the definitions to keep once the plan has passed CheckUpgrade.
// None is ever taken away, so an old release that starts after a newer one
// cannot make the app forget what the newer one has stored.
func (p *Plan) Extend(before []Definition) []Definition {
	all, reading := slices.Clone(before), p.InputTopics()
	for i, old := range all {
		if old.Kind == OutputResource && old.among(reading) != "" && !slices.ContainsFunc(p.Definitions, old.is) {
			all[i].Abandoned = true
		}
	}
	for _, now := range p.Definitions {
		if i := slices.IndexFunc(all, now.is); i < 0 {
			all = append(all, now)
		} else if now.Kind == OutputResource && all[i].Partitioner == "" {
			all[i].Keys, all[i].Partitioner = now.Keys, now.Partitioner
		}
	}
	return all
}

// Incompatible turns any reasons for a refusal into one error, with the way out.
func Incompatible(reasons ...error) error {
	if err := errors.Join(reasons...); err != nil {
		return fmt.Errorf("%w:\n%w\nUndo the change, or run %s", ErrIncompatible, err, task.UnderNewAppID)
	}
	return nil
}
