package topics

import (
	"maps"
	"math"
	"strconv"

	"github.com/weirstreams/weir/internal/task"

	"github.com/weirstreams/weir/internal/kafka"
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

var longRetention = strconv.FormatInt(meta.TombstoneRetention.Milliseconds(), 10)

// corrections returns the settings that a topic needs, of those that it does not
// have. Anything else on an internal topic can lose records.
func (r role) corrections(has kafka.TopicConfig) kafka.TopicConfig {
	needs := kafka.TopicConfig{}
	switch r {
	case streamOutput:
		needs[kafka.CleanupPolicy] = "delete"
	case repartition:
		needs[kafka.CleanupPolicy], needs[kafka.RetentionTime], needs[kafka.RetentionBytes] = "delete", "-1", "-1"
	case tableOutput, tableLoop, changelog, metaTopic:
		needs[kafka.CleanupPolicy] = "compact"
	}
	if r == changelog && has.TombstoneRetention() < meta.MinTombstoneRetention {
		needs[kafka.DeleteRetention] = longRetention
	}
	maps.DeleteFunc(needs, func(name, value string) bool { return has[name] == value })
	return needs
}

// RepartitionNeeds returns the settings that a repartition topic needs and does not have.
func RepartitionNeeds(has kafka.TopicConfig) kafka.TopicConfig { return repartition.corrections(has) }

// ChangelogNeeds is RepartitionNeeds for a changelog.
func ChangelogNeeds(has kafka.TopicConfig) kafka.TopicConfig { return changelog.corrections(has) }

// MetaNeeds is RepartitionNeeds for the meta topic.
func MetaNeeds(has kafka.TopicConfig) kafka.TopicConfig { return metaTopic.corrections(has) }

// preferences returns the settings that suit a topic, and that it can do without.
func (r role) preferences() kafka.TopicConfig {
	settings := kafka.TopicConfig{kafka.MaxMessageBytes: strconv.Itoa(8 << 20)}
	switch r {
	case streamOutput: // retention goes by event time, and would remove an old stream as soon as it was written
		settings[kafka.RetentionTime] = "-1"
	case tableLoop, changelog:
		settings[kafka.DeleteRetention] = longRetention
	case repartition, metaTopic: // purging and compaction free only closed segments
		settings["segment.bytes"] = strconv.Itoa(64 << 20)
	}
	return settings
}

// spec returns what a topic is created with, and which of the user's
// defaults for internal topics had to give way.
func (r role) spec(defaults kafka.TopicConfig) (s kafka.TopicSpec, overruled kafka.TopicConfig) {
	s = kafka.TopicSpec{Required: kafka.TopicConfig{}, Preferred: r.preferences()}
	if !r.internal() {
		defaults = nil
	}
	maps.Copy(s.Required, defaults)
	if r == changelog && defaults.TombstoneRetention() < meta.TombstoneRetention {
		delete(s.Required, kafka.DeleteRetention)
	}
	if r == metaTopic { // a snapshot must fit
		delete(s.Required, kafka.MaxMessageBytes)
	}
	maps.Copy(s.Required, r.corrections(s.Required))

	overruled = s.Config()
	maps.DeleteFunc(overruled, func(name, value string) bool {
		asked, ok := defaults[name]
		return !ok || asked == value
	})
	return s, overruled
}

// rulesIn returns what a topic with these settings refuses.
func rulesIn(settings kafka.TopicConfig) task.TopicRules {
	rules := task.TopicRules{Compacted: settings.Compacts()}
	if settings["message.timestamp.type"] != "LogAppendTime" { // or the broker looks at no timestamp
		rules.Before = timeBound(settings, "message.timestamp.before.max.ms")
		rules.After = timeBound(settings, "message.timestamp.after.max.ms")
	}
	return rules
}

// timeBound falls back, as Kafka 3 does, on the setting that bounds both sides.
func timeBound(settings kafka.TopicConfig, name string) task.TimeBound {
	for _, setting := range []string{name, "message.timestamp.difference.max.ms"} {
		millis, err := strconv.ParseInt(settings[setting], 10, 64)
		if err == nil && millis < math.MaxInt64 {
			return task.TimeBound{Setting: setting, Millis: millis}
		}
	}
	return task.TimeBound{}
}
