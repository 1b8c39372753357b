package admin

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/topics"
)

const (
	day = 24 * time.Hour

	// Older releases of Kafka Streams write the largest number for "no limit".
	forever = 100 * 365 * day
)

// joinWindows matches the changelogs of the stores that Kafka Streams names for a join of two streams.
var joinWindows = regexp.MustCompile(`(-KSTREAM-(JOIN|OUTER)(THIS|OTHER)-\d+|-(this|other)-join)-store-changelog$`)

// settings are those in force on a topic.
type settings kafka.DescribedConfig

func (s settings) number(name string) int64 {
	n, err := strconv.ParseInt(s.TopicConfig[name], 10, 64)
	if err != nil {
		return -1
	}
	return n
}

// ownRetention reports whether retention.ms is set on the topic, and not by the broker.
func (s settings) ownRetention() bool { return s.Own[kafka.RetentionTime] != "" }

func (s settings) deletes() bool {
	return strings.Contains(s.TopicConfig[kafka.CleanupPolicy], "delete")
}

// limits returns the retention settings that are finite, each with the value that lifts it.
func (s settings) limits() map[string]string {
	limits := map[string]string{}
	if ms := s.number(kafka.RetentionTime); ms >= 0 && ms < forever.Milliseconds() {
		limits[kafka.RetentionTime] = "-1"
	}
	if s.number(kafka.RetentionBytes) >= 0 {
		limits[kafka.RetentionBytes] = "-1"
	}
	return limits
}

// show lists the values in force of the settings that a change names.
func (s settings) show(change map[string]string) string {
	var pairs []string
	for _, name := range sortedKeys(change) {
		pairs = append(pairs, name+"="+s.TopicConfig[name])
	}
	return strings.Join(pairs, " and ")
}

func checkSettings(ctx context.Context, a *audit) {
	for _, topic := range a.present {
		role := a.app.roles[topic]
		if role == RoleInput {
			continue
		}
		s, err := a.readSettings(ctx, topic)
		if a.failed(fmt.Sprintf("the settings of topic %q", topic), err) {
			continue
		}
		a.settings[topic] = s
		switch role {
		case RoleRepartition, RoleLoop:
			checkQueue(a, topic, s)
		case RoleChangelog, RoleMeta:
			checkChangelog(a, topic, s)
		case RoleTable, RoleCheckpoint:
			checkSourceTopic(a, topic, s)
		case RoleTableOutput:
			if s.deletes() && len(s.limits()) > 0 {
				f := Finding{
					Check: CheckExpiringOutput, Severity: SeverityNote,
					Problem: fmt.Sprintf("Topic %q holds a table, and has cleanup.policy=%s.", topic, s.TopicConfig[kafka.CleanupPolicy]),
					Loss:    "A new reader lacks the rows that have not changed within its retention.",
				}
				if manifest := a.app.meta.Manifest; manifest != nil && manifest.Topics[topic].FirstOffsets != nil {
					f.Severity, f.Loss = SeverityAtRisk, f.Loss+" The app stops when the first of them goes."
				}
				a.find(a.byHand(f, topic, map[string]string{kafka.CleanupPolicy: "compact"}))
			}
		}
	}
}

// checkQueue checks a topic of which every record must be read.
func checkQueue(a *audit, topic string, s settings) {
	role, limits := a.app.roles[topic], s.limits()
	if a.app.engine == EngineWeir {
		limits = topics.RepartitionNeeds(s.TopicConfig)
		delete(limits, kafka.CleanupPolicy)
	}
	// Without compaction retention comes into force, so one change must lift both.
	change := maps.Clone(limits)
	f := Finding{Severity: SeverityAtRisk}
	switch {
	case s.Compacts():
		change[kafka.CleanupPolicy] = "delete"
		f.Check = CheckCompactedRepartition
		f.Problem = fmt.Sprintf("The %s topic %q has cleanup.policy=%s.", role, topic, s.TopicConfig[kafka.CleanupPolicy])
		f.Loss = "Of unread records with one key, such as the children of one parent, the log cleaner keeps only the last. No error shows."
		f.Advice = "This does not bring back what the cleaner has taken. If the app has run with a backlog, build its state again afterwards."
		if a.app.engine == EngineWeir {
			f.Loss, f.Advice = "Weir's records have unique keys, so the cleaner removes none, but they cannot be purged, and an app that may not repair this stops.", ""
		}
	case len(limits) > 0:
		f.Check = CheckExpiringRepartition
		f.Problem = fmt.Sprintf("The %s topic %q has %s.", role, topic, s.show(limits))
		f.Loss = "Retention deletes records that the app has yet to read, during an outage or a backlog, or at once if their timestamps are old."
	default:
		return
	}
	if role != RoleLoop {
		a.find(a.fixable(f, topic, change))
		return
	}
	f.Advice = strings.TrimSpace(f.Advice + " Goka does not purge its loop, which then grows without limit; a retention far above the longest outage also serves.")
	if _, bySize := limits[kafka.RetentionBytes]; !s.Compacts() && !bySize && s.number(kafka.RetentionTime) >= (7*day).Milliseconds() {
		f.Severity = SeverityNote
	}
	a.find(a.byHand(f, topic, change))
}

// windowed reports whether a changelog seems to be one that is meant to expire. Kafka
// Streams gives those a retention of their own, and no others.
func windowed(a *audit, topic string, s settings) bool {
	return a.app.engine == EngineKafkaStreams && s.deletes() && s.ownRetention() && (s.Compacts() || joinWindows.MatchString(topic))
}

func checkChangelog(a *audit, topic string, s settings) {
	var change map[string]string
	limits := s.limits()
	switch {
	case a.app.roles[topic] == RoleMeta:
		change = topics.MetaNeeds(s.TopicConfig)
	case a.app.engine == EngineWeir:
		change = topics.ChangelogNeeds(s.TopicConfig)
	default:
		change = map[string]string{}
		if s.Compacts() && s.number(kafka.DeleteRetention) >= 0 && s.number(kafka.DeleteRetention) < time.Hour.Milliseconds() {
			change[kafka.DeleteRetention] = strconv.FormatInt(day.Milliseconds(), 10)
		}
		if windowed(a, topic, s) {
			a.app.assume("Changelog %q is that of a windowed store, which is meant to expire, as it has a retention.ms of its own.", topic)
			if _, bySize := limits[kafka.RetentionBytes]; bySize {
				change[kafka.RetentionBytes] = "-1"
			}
		} else if s.deletes() && len(limits) > 0 {
			change[kafka.CleanupPolicy] = "compact"
		}
	}

	if retention, brief := change[kafka.DeleteRetention]; brief {
		delete(change, kafka.DeleteRetention)
		a.find(a.fixable(Finding{
			Check: CheckBriefTombstones, Severity: SeverityAtRisk,
			Problem: fmt.Sprintf("Changelog %q has delete.retention.ms=%s.", topic, s.TopicConfig[kafka.DeleteRetention]),
			Loss:    "An instance that restores, or returns with its old disk, can miss a deletion, and the deleted row comes back.",
		}, topic, map[string]string{kafka.DeleteRetention: retention}))
	}
	if len(change) == 0 {
		return
	}
	f := Finding{
		Check: CheckDeletingChangelog, Severity: SeverityAtRisk,
		Problem: fmt.Sprintf("The %s topic %q has cleanup.policy=%s.", a.app.roles[topic], topic, s.TopicConfig[kafka.CleanupPolicy]),
		Loss:    "Retention deletes rows that have not changed for a while, and the next restore lacks them.",
	}
	if len(limits) > 0 {
		f.Problem = strings.TrimSuffix(f.Problem, ".") + ", with " + s.show(limits) + "."
	}
	if a.app.engine == EngineKafkaStreams && s.ownRetention() && !s.Compacts() && change[kafka.CleanupPolicy] != "" {
		f.Advice = "If its store is windowed, it is meant to expire, and should have cleanup.policy=[compact,delete] instead."
		a.find(a.byHand(f, topic, change))
		return
	}
	a.find(a.fixable(f, topic, change))
}
