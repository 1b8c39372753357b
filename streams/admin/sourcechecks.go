package admin

import (
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/shell"
)

func checkSource(a *audit) {
	source := a.app.source
	if source == nil {
		return
	}
	for _, table := range source.Tables {
		if table.Error != "" {
			f := Finding{
				Check: CheckParkedTable, Severity: SeverityAtRisk, Topics: []string{},
				Problem: fmt.Sprintf("Table %q is parked: %s", table.Table, table.Error),
				Loss:    "Its topic lacks the table's changes until the cause is fixed.",
				Advice:  "Fix the cause. A source that runs tries the table again by itself.",
			}
			if table.Topic != "" {
				f.Topics = []string{table.Topic}
			}
			a.find(f)
		}
	}

	topic := a.app.id + checkpointSuffix
	f := Finding{
		Check: CheckStoppedSource, Severity: SeverityNote, Topics: []string{topic},
		Problem: fmt.Sprintf("The source has stopped or cannot reach its database. Its last checkpoint was %v ago.", time.Since(source.Checkpoint).Round(time.Second)),
		Loss:    "Its topics lack the changes since then.",
		Advice:  "Start it, or see its log.",
	}
	switch {
	case source.Mode == "":
		a.app.assume("The source, which has been reset or has yet to commit, will be started. Until then any slot that it had keeps the server's log.")
	case source.Checkpoint.IsZero():
		a.app.assume("The source is running. The release of weir that it last ran with does not show that.")
	case source.SlotGone != nil && *source.SlotGone:
		f.Problem = fmt.Sprintf("The source's slot %q is gone, or has lost the server's log.", source.Slot)
		f.Loss = "Its topics lack the changes since its last checkpoint, until its next start reloads every table."
		f.Advice += fmt.Sprintf(" If it has ended for good, run `weir source postgres drop` unless you have, and delete topic %q.", topic)
		a.find(f)
	case source.Stopped && source.Slot != "":
		if time.Since(source.Checkpoint) > sourceAbandonedAfter {
			f.Severity = SeverityAtRisk
		}
		if source.SlotGone == nil {
			a.app.assume("The source's slot still exists. To have that looked at, give the DSN of its database (--dsn).")
		}
		f.Loss += fmt.Sprintf(" The slot %q keeps the server's log meanwhile, which can fill its disk.", source.Slot)
		f.Advice += fmt.Sprintf(" To end it for good, run this with WEIR_DSN set, and delete topic %q.", topic)
		f.Command = "weir source postgres drop --app-id " + shell.Word(a.app.id)
		a.find(f)
	case source.Stopped:
		a.find(f)
	}
}

// checkSourceTopic checks a table's topic or the checkpoints, of which each key's last record must stay.
func checkSourceTopic(a *audit, topic string, s settings) {
	f := Finding{
		Check: CheckExpiringOutput, Severity: SeverityAtRisk,
		Problem: fmt.Sprintf("Topic %q holds a table, and has cleanup.policy=%s.", topic, s.TopicConfig[kafka.CleanupPolicy]),
		Loss:    "Retention deletes the rows that have not changed for a while, and a new reader lacks them.",
	}
	switch {
	case a.app.roles[topic] == RoleCheckpoint && s.deletes():
		f.Check, f.Problem = CheckDeletingChangelog, fmt.Sprintf("The checkpoint topic %q has cleanup.policy=%s.", topic, s.TopicConfig[kafka.CleanupPolicy])
		f.Loss = "Retention deletes the source's progress, and the source does not start with that policy."
	case !s.deletes() || len(s.limits()) == 0:
		return
	}
	change := map[string]string{kafka.CleanupPolicy: "compact"}
	if s.Compacts() || a.app.roles[topic] == RoleCheckpoint {
		a.find(a.fixable(f, topic, change))
		return
	}
	f.Advice = "This also removes each row's earlier records. To keep those, set retention.ms and retention.bytes to -1 instead."
	a.find(a.byHand(f, topic, change))
}
