package nest

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
	"github.com/weirstreams/weir/topology"
)

// edits tells the engine of the changes to a join's file, which it cannot see in the steps.
//
//   - A nest's stores are named after the file with which they were first built, and a pin keeps that
//     name for as long as their rows follow the same rules. So an edit rebuilds only what it touches.
//   - The output and the sources have no name that could change. They get a revision, which is 0
//     while their rules are the first that were pinned.
type edits struct {
	join spec.Join
	pins map[string]string
	// unpinned says that the join has stored rows by other rules than these, and has not pinned them.
	unpinned bool
}

// newEdits is given the topics that the join has read. What a user says of a topic's format, and
// could have left to be found out, is no rule.
func newEdits(join *spec.Join, pins map[string]string, read []string) *edits {
	e := &edits{join: *join, pins: pins}
	e.join.Sources = maps.Clone(join.Sources)
	for name, source := range e.join.Sources {
		source.Format, source.Debezium = "", nil
		e.join.Sources[name] = source
	}
	e.unpinned = len(read) > 0 && pins[rulesPinned] == "" &&
		!slices.ContainsFunc(read, func(topic string) bool { return strings.Contains(topic, "-"+e.join.Fingerprint()+"-") })
	pins[rulesPinned] = "pinned"
	return e
}

const rulesPinned = "the rules of the join"

var illegalInName = regexp.MustCompile(`[^\w-]`)

// nameOf is given the fields that lead from the parent to the nest's.
func (e *edits) nameOf(owner *spec.Table, n *nest, path []string) string {
	what := fmt.Sprintf("the stores of %+q under the rules %s", path, e.join.StoredFingerprint(owner, n.spec))
	e.pins[what] = cmp.Or(e.pins[what], fmt.Sprintf("%.40s-%d-%s", illegalInName.ReplaceAllString(n.spec.As.Text, "_"), n.index, e.join.Fingerprint()))
	return e.pins[what]
}

func (e *edits) ofSource(t *record.Topic) topology.Option {
	source := e.join.Sources[t.Name]
	return e.revision(fmt.Sprintf("the first rules for reading topic %q", t.Name), source.KeyFormat+" "+source.Placeholder)
}

func (e *edits) ofOutput(avro bool) topology.Option {
	return e.revision(outputRules(e.join.To.Text), e.join.Fingerprint()+" "+strconv.FormatBool(avro))
}

func outputRules(topic string) string {
	return fmt.Sprintf("the first rules for writing topic %q", topic)
}

func (e *edits) revision(what, rules string) topology.Option {
	if e.unpinned {
		e.pins[what] = "unknown"
	}
	e.pins[what] = cmp.Or(e.pins[what], rules)
	if e.pins[what] == rules {
		return topology.Revision(0)
	}
	hash := fnv.New32a()
	hash.Write([]byte(rules))
	return topology.Revision(int(hash.Sum32()>>2) + 1)
}
