package topics

import (
	"math"
	"strconv"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/task"
)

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
