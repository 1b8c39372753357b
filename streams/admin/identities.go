package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/plan"
)

// checkIdentities finds the topics that are no longer those with which the app ran.
func checkIdentities(ctx context.Context, a *audit) {
	if a.app.metaLoss != nil {
		a.find(a.startOver(Finding{
			Check: CheckTopicGone, Severity: SeverityLost, Topics: []string{meta.Topic(a.app.id)},
			Problem: fmt.Sprintf("The app is weir's, but %v.", a.app.metaLoss),
			Loss:    "Its manifest and checkpoints are lost, and it will not start.",
		}))
	}
	manifest := a.app.meta.Manifest
	for _, topic := range sortedKeys(a.app.roles) {
		f := Finding{Check: CheckTopicGone, Severity: SeverityLost, Topics: []string{topic}, Loss: "All that it held is lost."}
		switch {
		case a.app.roles[topic] == RoleLeftover:
			continue
		case !a.has(topic):
			if absent, err := a.absent(ctx, topic); a.failed(fmt.Sprintf("everything about topic %q", topic), err) || !absent {
				continue
			}
			f.Problem = fmt.Sprintf("Topic %q does not exist.", topic)
		case manifest == nil || a.app.roles[topic] == RoleTable || a.app.roles[topic] == RoleCheckpoint:
			continue
		case a.replaced(a.app, topic):
			f.Problem = fmt.Sprintf("Topic %q was deleted and made again.", topic)
		default:
			checkGrowth(a, topic, manifest)
			continue
		}
		switch {
		case a.app.roles[topic] == RoleTable:
			f.Advice = "Start the source again. It creates the topic and loads the table, and what reads the topic must start over."
		case a.app.sink != nil:
			f.Severity, f.Loss = SeverityAtRisk, "The sink waits for it. If it had one before, its table has the rows of that."
			f = a.resetSink(f)
		case manifest == nil:
			f.Severity, f.Loss, f.Advice = SeverityAtRisk, "The app subscribes to it, and whatever it held is gone.", "Create it, or take it out of the app."
		case a.app.roles[topic] == RoleOther:
			f.Severity, f.Advice = SeverityNote, "Start the app again to go on without that."
		case a.app.unused(topic) && !a.has(topic):
			f.Severity, f.Advice = SeverityNote, "The app shows no sign of using it. If a release still does, raise its generation."
		default:
			f = a.startOver(f)
		}
		a.find(f)
	}
}

// checkGrowth finds a topic whose keys have moved away from what is kept of them. An app that repairs
// itself reroutes such an input, and keeps an output's rows in the partitions that it had.
func checkGrowth(a *audit, topic string, manifest *meta.Manifest) {
	was, listed := manifest.Topics[topic]
	role := a.app.roles[topic]
	kept := role.internal() || role == RoleTableOutput ||
		slices.ContainsFunc(manifest.Definitions, func(d plan.Definition) bool {
			return slices.Contains(d.Inputs, topic) && (d.Kind == plan.StoreResource || d.Kind == plan.OutputResource)
		})
	if a.app.repairsItself() {
		kept = role.internal()
	}
	if !listed || !kept || int(was.Partitions) == a.partitions(topic) || a.app.unused(topic) {
		return
	}
	f := a.startOver(Finding{
		Check: CheckPartitionCount, Severity: SeverityAtRisk, Topics: []string{topic},
		Problem: fmt.Sprintf("Topic %q had %d partitions and now has %d.", topic, was.Partitions, a.partitions(topic)),
		Loss:    "Its keys have moved away from their state, and the app will not run.",
	})
	if !role.internal() {
		f.Loss = "Its keys have moved away from their state, and the release of weir that the app last ran with will not run."
		f.Advice = "Upgrade weir, which reroutes an input that has grown, and keeps an output's rows in the partitions that it had."
	}
	a.find(f)
}
