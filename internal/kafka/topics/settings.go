package topics

import (
	"maps"
	"math"
	"strconv"
	"time"

	"github.com/weirstreams/weir/internal/kafka/meta"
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

// ofStep reports whether a topic is named after a step as well as the app.
func (r role) ofStep() bool { return r == repartition || r == changelog }

func (r role) table() bool { return r == tableOutput || r == tableLoop }

const (
	cleanupPolicy   = "cleanup.policy"
	deleteRetention = "delete.retention.ms"
	maxMessageBytes = "max.message.bytes"
	retentionTime   = "retention.ms"

	// usualTombstoneLife is Kafka's default, for a broker that does not say.
	usualTombstoneLife = 24 * time.Hour
)

// TombstoneLife returns how long a topic with some settings keeps a deletion.
func TombstoneLife(settings map[string]string) time.Duration {
	ms, err := strconv.ParseInt(settings[deleteRetention], 10, 64)
	if err != nil {
		return usualTombstoneLife
	}
	return time.Duration(min(ms, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

// Tiered reports whether a topic with some settings moves its older records to remote storage.
func Tiered(settings map[string]string) bool { return settings["remote.storage.enable"] == "true" }

var longTombstones = strconv.FormatInt(meta.TombstoneLife.Milliseconds(), 10)

// corrections returns the settings that a topic needs, of those that it does not
// have. Anything else on an internal topic can lose records.
func (r role) corrections(has map[string]string) map[string]string {
	needs := map[string]string{}
	switch r {
	case streamOutput:
		needs[cleanupPolicy] = "delete"
	case repartition:
		needs[cleanupPolicy], needs[retentionTime], needs["retention.bytes"] = "delete", "-1", "-1"
	case tableOutput, tableLoop, changelog, metaTopic:
		needs[cleanupPolicy] = "compact"
	}
	if r == changelog && TombstoneLife(has) < meta.LeastTombstoneLife {
		needs[deleteRetention] = longTombstones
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

// preferences returns the settings that suit a topic, and that it can do without.
func (r role) preferences() map[string]string {
	settings := map[string]string{maxMessageBytes: strconv.Itoa(8 << 20)}
	switch r {
	case streamOutput: // retention goes by event time, and would remove an old stream as soon as it was written
		settings[retentionTime] = "-1"
	case tableLoop, changelog:
		settings[deleteRetention] = longTombstones
	case repartition, metaTopic: // purging and compaction free only closed segments
		settings["segment.bytes"] = strconv.Itoa(64 << 20)
	}
	return settings
}

// settings returns what a topic is created with, and which of the user's
// defaults for internal topics had to give way.
func (r role) settings(defaults map[string]string) (s Settings, overruled map[string]string) {
	s = Settings{Required: map[string]string{}, Preferred: r.preferences()}
	if !r.internal() {
		defaults = nil
	}
	maps.Copy(s.Required, defaults)
	if r == changelog && TombstoneLife(defaults) < meta.TombstoneLife {
		delete(s.Required, deleteRetention)
	}
	if r == metaTopic { // a snapshot must fit
		delete(s.Required, maxMessageBytes)
	}
	maps.Copy(s.Required, r.corrections(s.Required))

	overruled = s.all()
	maps.DeleteFunc(overruled, func(name, value string) bool {
		asked, ok := defaults[name]
		return !ok || asked == value
	})
	return s, overruled
}
