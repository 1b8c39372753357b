package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/shell"
)

// A backlog is how old a sink's unread records are. The times are zero if there are none.
type backlog struct {
	oldest time.Time // the timestamp by which retention goes
	since  time.Time // no unread record was written before
}

// checkSink finds a sink that is behind for more than half of the time that its topic keeps what it needs.
func checkSink(ctx context.Context, a *audit) {
	if a.app.sink == nil || !a.has(a.app.sink.Topic) {
		return
	}
	const what = "whether the sink's unread records will last"
	topic := a.app.sink.Topic
	unread, err := readBacklog(ctx, a, topic)
	if a.failed(what, err) || unread.oldest.IsZero() {
		return
	}
	s, err := a.readSettings(ctx, topic)
	if a.failed(what, err) {
		return
	}
	f := Finding{Check: CheckLaggingSink, Severity: SeverityAtRisk, Advice: "Let it catch up. This gives it time, and brings nothing back."}
	state := "is"
	if len(a.app.group.members) == 0 {
		state, f.Advice = "has stopped, and is", "Start it. This gives it time, and brings nothing back."
	}
	check := func(setting string, limit time.Duration, since time.Time, loss string) {
		behind := time.Since(since)
		if behind <= limit/2 {
			return
		}
		f.Problem = fmt.Sprintf("The sink %s %v behind in topic %q, which has %s=%s.", state, behind.Round(time.Second), topic, setting, s.TopicConfig[setting])
		f.Loss = loss
		enough := max(7*day, 3*min(behind, forever/3).Truncate(day))
		a.find(a.byHand(f, topic, map[string]string{setting: strconv.FormatInt(enough.Milliseconds(), 10)}))
	}
	if s.Compacts() {
		check(kafka.DeleteRetention, s.TombstoneRetention(), unread.since,
			"After that time compaction may take a tombstone unread. A sink that mirrors the topic then stops, and must be reset.")
	}
	limits := s.limits()
	if s.deletes() && limits[kafka.RetentionTime] != "" {
		check(kafka.RetentionTime, time.Duration(s.number(kafka.RetentionTime))*time.Millisecond, unread.oldest,
			"After that time retention deletes records that it has yet to write.")
	}
	if s.deletes() && limits[kafka.RetentionBytes] != "" && len(a.app.group.members) == 0 {
		f.Problem = fmt.Sprintf("The sink %s behind in topic %q, which has %s=%s.", state, topic, kafka.RetentionBytes, s.TopicConfig[kafka.RetentionBytes])
		f.Loss = "When a partition outgrows that, retention deletes records that it has yet to write."
		a.find(a.byHand(f, topic, map[string]string{kafka.RetentionBytes: "-1"}))
	}
}

func readBacklog(ctx context.Context, a *audit, topic string) (b backlog, err error) {
	starts, err := a.list(ctx, kafka.LogStart, topic)
	if err != nil {
		return b, err
	}
	ends, err := a.list(ctx, kafka.LastStable, topic)
	if err != nil {
		return b, err
	}
	earlier := func(known, other time.Time) time.Time {
		return slices.MinFunc([]time.Time{cmp.Or(known, other), other}, time.Time.Compare)
	}
	for partition, end := range ends {
		committed := a.app.committed[topic][partition]
		first, err := firstRecord(max(starts[partition], committed.At), end, func(from int64) (kafka.Fetched, error) {
			return a.fetchCommitted(ctx, topic, partition, from)
		})
		if err != nil {
			return b, err
		} else if first == nil {
			continue
		}
		// A timestamp may be an event's, and much older than its record.
		since := first.Timestamp
		if caughtUp := readSinkMetadata(committed.Metadata).CaughtUp; caughtUp > 0 {
			since = time.UnixMilli(caughtUp)
		}
		b.oldest, b.since = earlier(b.oldest, first.Timestamp), earlier(b.since, since)
	}
	return b, nil
}

// resetSink ends a finding that leaves a sink's table unlike its topic.
func (a *audit) resetSink(f Finding) Finding {
	f.Advice = "Stop the sink and run this with WEIR_DSN set. It empties the table, and the next start fills it from what the topic holds."
	f.Command = fmt.Sprintf("weir reset --brokers %s --app-id %s", shell.Word(a.broker), shell.Word(a.app.id))
	return f
}
