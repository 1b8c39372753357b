package topics

import (
	"maps"
	"strconv"
	"time"
)

// A role is what a topic is to the app.
type role int

const (
	input role = iota
	streamOutput
	tableOutput
	tableLoop // a table's output that the app reads back
	repartition
	changelog
	metaTopic
)

func (r role) String() string {
	return [...]string{"input topic", "output topic", "output topic", "output topic", "repartition topic", "changelog", "meta topic"}[r]
}

func (r role) internal() bool { return r >= repartition }

const (
	cleanupPolicy   = "cleanup.policy"
	deleteRetention = "delete.retention.ms"
	maxMessageBytes = "max.message.bytes"

	// TombstoneLife is the least time for which a changelog keeps a deletion.
	TombstoneLife = 7 * 24 * time.Hour
)

// corrections returns the settings that a topic needs, of those that it does not
// have. Anything else on an internal topic can lose records.
func (r role) corrections(has map[string]string) map[string]string {
	var needs map[string]string
	switch r {
	case repartition:
		needs = map[string]string{cleanupPolicy: "delete", "retention.ms": "-1", "retention.bytes": "-1"}
	case changelog:
		needs = map[string]string{cleanupPolicy: "compact"}
		if ms, _ := strconv.ParseInt(has[deleteRetention], 10, 64); ms < TombstoneLife.Milliseconds() {
			needs[deleteRetention] = strconv.FormatInt(TombstoneLife.Milliseconds(), 10)
		}
	case metaTopic:
		needs = map[string]string{cleanupPolicy: "compact"}
	}
	maps.DeleteFunc(needs, func(name, value string) bool { return has[name] == value })
	return needs
}

// RepartitionNeeds returns the settings that a repartition topic needs and does not have.
func RepartitionNeeds(has map[string]string) map[string]string { return repartition.corrections(has) }

// ChangelogNeeds is RepartitionNeeds for a changelog.
func ChangelogNeeds(has map[string]string) map[string]string { return changelog.corrections(has) }

// MetaNeeds is RepartitionNeeds for the meta topic.
func MetaNeeds(has map[string]string) map[string]string { return metaTopic.corrections(has) }

// settings returns what a topic is created with, and which of the user's
// defaults for internal topics had to give way.
func (r role) settings(defaults map[string]string) (all, overruled map[string]string) {
	all = map[string]string{maxMessageBytes: strconv.Itoa(8 << 20)}
	switch r {
	case streamOutput:
		all[cleanupPolicy] = "delete"
		return all, nil
	case tableOutput:
		all[cleanupPolicy] = "compact"
		return all, nil
	case tableLoop: // a deletion that was cleaned away unread would leave its row for good
		maps.Copy(all, changelog.corrections(nil))
		return all, nil
	case repartition:
		all["segment.bytes"] = strconv.Itoa(64 << 20) // purging frees whole segments
	}
	maps.Copy(all, defaults)
	if r == metaTopic {
		// Every start of a task reads it, and only closed segments are compacted.
		all["segment.bytes"], all["min.compaction.lag.ms"] = strconv.Itoa(4<<20), "0"
		all[maxMessageBytes] = strconv.Itoa(1 << 20)
	}
	maps.Copy(all, r.corrections(all))

	overruled = maps.Clone(all)
	maps.DeleteFunc(overruled, func(name, value string) bool {
		asked, ok := defaults[name]
		return !ok || asked == value
	})
	return all, overruled
}
