package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/state"
)

// A Plan is a topology as one app runs it, with its topics' full names.
type Plan struct {
	Subs    []*task.Sub
	Globals []task.Global
	Groups  []task.WatermarkGroup

	Checks []Check

	Graph  *Graph      // as it is under the manifest
	Change task.Change // with nothing that is one sub-topology's own
	// Handover is the first stage that waits until the last generation has stopped, or 0. Drains
	// says that a stream's output would have a gap unless that has first passed on all that it has.
	Handover int
	Drains   bool
	// MutedInputs are those that lead to such an output.
	MutedInputs []string
	// RepartitionCount is for a new repartition topic that need not have a partner's, unless it is 0.
	RepartitionCount int32

	fixed           map[string]int32 // the partition counts that the manifest sets
	placementChecks []placementCheck

	graced []gracedStep
	pins   Pins
}

// A Check is a serde to try before the app starts.
type Check struct {
	What string
	serde.Checker
}

// InputTopics lists the user's topics that the plan reads.
func (p *Plan) InputTopics() (topics []string) {
	for _, sub := range p.Subs {
		for _, in := range sub.Inputs {
			if !in.Repartition {
				topics = append(topics, in.Topic)
			}
		}
	}
	return topics
}

// GoesByTime reports whether any step needs watermarks.
func (p *Plan) GoesByTime() bool { return len(p.Groups) > 0 }

// LooksUp reports whether any stream waits for a table.
func (p *Plan) LooksUp() bool {
	awaits := func(l task.Timeline) bool { return len(l.Awaits) > 0 }
	return slices.ContainsFunc(p.Subs, func(s *task.Sub) bool { return slices.ContainsFunc(s.Timelines, awaits) })
}

// HasGlobal reports whether a topic is that of a global table.
func (p *Plan) HasGlobal(topic string) bool {
	return slices.ContainsFunc(p.Globals, func(g task.Global) bool { return g.Topic == topic })
}

// OpenGlobal finds where the copy of one of the plan's tables stands, and empties
// one that reading on would not make right.
func (p *Plan) OpenGlobal(g task.Global, db *state.DB, log task.GlobalLog) (*task.GlobalCopy, error) {
	return g.Open(db, log, p.Subs[0].Policy)
}

// SetPolicy gives every sub-topology the policy, and the topic of its dead
// letters as one more output. It returns that topic, if there is need of one.
func (p *Plan) SetPolicy(policy task.Policy, appID string) (topic string, err error) {
	actions := []task.Action{policy.Undecodable, policy.UserError, policy.Oversized}
	if slices.Min(actions) < task.Stop || slices.Max(actions) > task.DeadLetter {
		return "", fmt.Errorf("Config.OnFailure has the actions %d; give Stop, Skip or DeadLetter for each", actions)
	}
	if slices.Contains(actions, task.DeadLetter) {
		topic = cmp.Or(policy.Topic, BaseID(appID)+"-dead-letters")
		if use := p.useOf(topic); use != "" {
			return "", fmt.Errorf("dead letters would go to topic %q, which the topology %s; give Config.OnFailure.DeadLetterTopic a topic of their own", topic, use)
		}
	}
	policy.Topic, policy.App = topic, appID
	for _, sub := range p.Subs {
		sub.Policy = policy
		if topic != "" {
			sub.Outputs = append(sub.Outputs, task.Output{Topic: topic})
		}
	}
	return topic, nil
}

func (p *Plan) useOf(topic string) string {
	for _, sub := range p.Subs {
		switch {
		case sub.InputIndex(topic) >= 0, p.HasGlobal(topic):
			return "reads"
		case slices.Contains(written(sub), topic), slices.ContainsFunc(sub.Stores, func(s task.Store) bool { return s.Changelog == topic }):
			return "writes"
		}
	}
	return ""
}

// CheckRoute refuses a topic that no record may be routed to.
func (p *Plan) CheckRoute(topic string) error {
	for _, sub := range p.Subs {
		switch {
		case slices.Contains(sub.Repartitions, topic), topic == sub.Policy.Topic,
			slices.ContainsFunc(sub.Stores, func(s task.Store) bool { return s.Changelog == topic }):
			return OwnTopic(topic)
		case sub.InputIndex(topic) >= 0 && !sub.ReadsRepartition(topic), p.HasGlobal(topic):
			return task.Blame(task.UserError, fmt.Errorf("the topology reads topic %q, and Build must know of a loop; write that topic with To", topic))
		}
	}
	return nil
}

// OwnTopic is the refusal of a route to one of the app's own topics.
func OwnTopic(topic string) error {
	return task.Blame(task.UserError, fmt.Errorf("topic %q is one of the app's own; choose another", topic))
}

// RepartitionTopic returns the topic of an app's named repartition.
func RepartitionTopic(appID, name string) string { return appID + "-" + name + "-repartition" }

// ChangelogTopic returns the topic of an app's named store.
func ChangelogTopic(appID, name string) string { return appID + "-" + name + "-changelog" }

// GenerationID returns what takes the place of the AppID in the names of a generation's topics,
// group, transactional ids and state directory.
func GenerationID(appID string, generation int) string {
	if generation <= 1 {
		return appID
	}
	return fmt.Sprintf("%s.g%d", appID, generation)
}

var generationSuffix = regexp.MustCompile(`\.g[1-9][0-9]*$`)

// BaseID is the inverse of GenerationID.
func BaseID(id string) string { return generationSuffix.ReplaceAllString(id, "") }

// GenerationOf returns the generation that was given to GenerationID.
func GenerationOf(id string) int {
	generation, _ := strconv.Atoi(strings.TrimPrefix(generationSuffix.FindString(id), ".g")) // the first has none
	return max(1, generation)
}
