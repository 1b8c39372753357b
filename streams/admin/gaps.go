package admin

import (
	"context"
	"fmt"

	"github.com/weirstreams/weir/internal/kafka"
)

// checkGaps finds records that went before the app was done with them.
func checkGaps(ctx context.Context, a *audit) {
	// The order matters under a running app: no purge that the starts show can be
	// ahead of positions that are read later, nor these ahead of the ends.
	starts := map[string]offsets{}
	for _, topic := range a.present {
		listed, err := a.list(ctx, kafka.LogStart, topic)
		if !a.failed("whether records are gone", err) {
			starts[topic] = listed
			checkHead(a, topic, listed)
			checkOutputHead(a, topic, listed)
		}
	}
	positions, err := readPositions(ctx, a.cluster, a.app)
	if a.failed("whether unread records are gone", err) {
		return
	}
	for _, topic := range sortedKeys(starts) {
		if !a.app.follows(topic, positions) {
			continue
		}
		ends, err := a.list(ctx, kafka.HighWatermark, topic)
		if a.failed("whether unread records are gone", err) {
			continue
		}
		checkRange(a, topic, starts[topic], positions[topic], ends)
		if role := a.app.roles[topic]; (role == RoleRepartition || role == RoleLoop) && a.app.engine != EngineWeir {
			checkHoles(ctx, a, topic, starts[topic], positions[topic], ends)
		}
	}
}

// checkHead relies on compaction leaving the start of a log at 0. Only deleting moves it.
func checkHead(a *audit, topic string, starts offsets) {
	s, known := a.settings[topic]
	if a.app.roles[topic] != RoleChangelog || starts.sum() == 0 || a.app.engine == EngineKafkaStreams && !known || windowed(a, topic, s) {
		return
	}
	f := Finding{
		Check: CheckRecordsGone, Severity: SeverityLost, Topics: []string{topic},
		Problem: fmt.Sprintf("The first %s of changelog %q were deleted, by retention or by hand.", count(starts.sum(), "offset"), topic),
		Loss:    "A restore lacks each row that has not been written since.",
	}
	if a.app.engine == EngineKafkaStreams && s.ownRetention() {
		f.Severity, f.Loss = SeverityAtRisk, f.Loss+" That is no loss if the store is windowed."
	}
	a.find(a.startOver(f))
}

// checkOutputHead finds rows that are gone from the output of a weir app's table.
func checkOutputHead(a *audit, topic string, starts offsets) {
	if a.app.meta.Manifest == nil || a.replaced(a.app, topic) || a.app.unused(topic) {
		return
	}
	var gone int64
	for partition, first := range a.app.meta.Manifest.Topics[topic].FirstOffsets {
		gone += max(0, starts[partition]-first)
	}
	if gone > 0 {
		a.find(a.startOver(Finding{
			Check: CheckRecordsGone, Severity: SeverityLost, Topics: []string{topic},
			Problem: fmt.Sprintf("Output topic %q has lost %s that the app wrote, by retention or by hand.", topic, count(gone, "offset")),
			Loss:    "It lacks each row that has not changed since, and the app will not run.",
		}))
	}
}

func checkRange(a *audit, topic string, starts, positions, ends offsets) {
	var behind, ahead []int32
	var missed, widest int64
	for _, partition := range sortedKeys(positions) {
		end, exists := ends[partition]
		if gap := starts[partition] - positions[partition]; gap > 0 {
			behind, missed, widest = append(behind, partition), missed+gap, max(widest, gap)
		} else if exists && positions[partition] > end {
			ahead = append(ahead, partition)
		}
	}
	if len(ahead) > 0 {
		a.find(a.startOver(Finding{
			Check: CheckOffsetOutOfRange, Severity: SeverityLost, Topics: []string{topic},
			Problem: fmt.Sprintf("The app's offset is past the end of topic %q, in partition %s.", topic, commas(ahead)),
			Loss:    "The log was cut back or replaced. What the app read there is gone, and it would skip the records that take those offsets.",
		}))
	}
	if len(behind) == 0 {
		return
	}
	f := Finding{
		Check: CheckOffsetOutOfRange, Severity: SeverityLost, Topics: []string{topic},
		Problem: fmt.Sprintf("The app's offset is behind the start of topic %q, in partition %s.", topic, commas(behind)),
		Loss:    fmt.Sprintf("The records of %s were deleted unread.", count(missed, "offset")),
	}
	if a.app.roles[topic].internal() || a.app.sink != nil {
		a.find(a.startOver(f))
		return
	}
	f.Advice = "Have them produced again, and raise the topic's retention. To go on without them, stop the app and run this."
	f.Command = a.command("kafka-consumer-groups.sh", "--group", a.app.id, "--reset-offsets", "--topic", topic+":"+commas(behind), "--to-earliest", "--execute")
	if widest == 1 && a.app.engine != EngineWeir { // which stops at any gap
		f.Severity, f.Loss = SeverityAtRisk, f.Loss+" If the topic is written in transactions, those may have been only markers."
	}
	a.find(f)
}

// checkHoles looks for the log cleaner's work among the next records that the app
// will read. They stay missing after the setting is fixed.
func checkHoles(ctx context.Context, a *audit, topic string, starts, positions, ends offsets) {
	var seen, missing int64
	for _, partition := range firstFew(sortedKeys(ends)) {
		from := max(starts[partition], positions[partition])
		if from >= ends[partition] {
			continue
		}
		records, err := a.sampler.fetch(ctx, topic, partition, from)
		if a.failed(fmt.Sprintf("whether the cleaner has removed unread records of topic %q", topic), err) {
			break
		}
		if len(records) > 0 {
			span := records[len(records)-1].Offset + 1 - from
			seen, missing = seen+span, missing+span-int64(len(records))
		}
	}
	if missing > 0 {
		a.find(a.startOver(Finding{
			Check: CheckRecordsGone, Severity: SeverityLost, Topics: []string{topic},
			Problem: fmt.Sprintf("The log cleaner has removed %d of the next %s that the app has to read in topic %q.", missing, count(seen, "offset"), topic),
			Loss:    "Unless they were all of aborted transactions, the app's results will lack those records.",
		}))
	}
}
