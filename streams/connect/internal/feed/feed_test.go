package feed_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/internal/testing/leakcheck"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

// A sink keeps its progress in the group, and rejects the value "bad".
type sink struct {
	link *link.Link
	stop func()
	done chan struct{}
	err  error

	mu      sync.Mutex
	gen     *feed.Generation
	claims  []feed.Claim
	values  []string
	largest int // records in one write
}

func (s *sink) Assign(_ context.Context, t *feed.Generation, c feed.Claim) (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gen, s.claims = t, append(s.claims, c)
	if c.Offset < 0 {
		return c.Oldest, nil
	}
	return c.Offset, nil
}

func (s *sink) Write(ctx context.Context, t *feed.Generation, batches []feed.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.values)
	for _, b := range batches {
		for _, r := range b.Records {
			if string(r.Value) != "bad" {
				s.values = append(s.values, string(r.Value))
			} else if err := t.Reject(ctx, feed.DeadLetter{Record: r, Reason: feed.Refused, Cause: errors.New("it is bad")}); err != nil {
				return err
			}
		}
		if err := t.Commit(ctx, feed.Progress{Partition: b.Partition, Offset: b.Next, Metadata: fmt.Sprintf(`{"to":%d}`, b.Next)}); err != nil {
			return err
		}
	}
	s.largest = max(s.largest, len(s.values)-before)
	return nil
}

func (s *sink) Target() string { return "table" }

func (s *sink) Check(context.Context, *feed.Generation) error { return nil }

func (s *sink) Revoke() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.claims = nil
}

func start(t *testing.T, c *kafkatest.Cluster, o feed.Options, deadLetters string) *sink {
	t.Helper()
	config := connect.Config{AppID: c.Prefix + "app", Brokers: c.Brokers, DeadLetterTopic: deadLetters, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
	l, err := link.New(config, "test sink", connect.TableStatus{Topic: o.Topic})
	if err != nil {
		t.Fatal(err)
	}
	f, err := feed.New(l, o)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	s := &sink{link: l, done: make(chan struct{})}
	s.stop = func() { cancel(); <-s.done }
	t.Cleanup(s.stop)
	go func() {
		defer close(s.done)
		s.err = l.Run(ctx, func(ctx context.Context, admin *kgo.Client) error { return f.Run(ctx, admin, s) })
	}()
	return s
}

func (s *sink) ended() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

func (s *sink) until(t *testing.T, what string, cond func() bool) {
	t.Helper()
	kafkatest.Eventually(t, what, func() bool {
		if s.ended() {
			t.Fatalf("the sink ended before %s: %v", what, s.err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		return cond()
	})
}

func (s *sink) wantValues(t *testing.T, want ...string) {
	t.Helper()
	s.until(t, "all is written", func() bool { return len(s.values) >= len(want) && s.link.Status().Tables[0].Lag == 0 })
	if !slices.Equal(s.values, want) {
		t.Fatalf("the sink got %q, want %q", s.values, want)
	}
}

func produce(t *testing.T, client *kgo.Client, topic string, values ...string) {
	t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Key: []byte("key"), Value: []byte(value)})
	}
	if err := client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyCommittedRecordsArriveAndProgressPassesTheMarkers(t *testing.T) {
	c := kafkatest.Fake(t)
	topic := c.CreateTopic(t, "in", 1)
	producer, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.TransactionalID("writer"))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	for _, value := range []string{"kept", "aborted"} {
		if err := producer.BeginTransaction(); err != nil {
			t.Fatal(err)
		}
		produce(t, producer, topic, value)
		if err := producer.EndTransaction(t.Context(), value == "kept"); err != nil {
			t.Fatal(err)
		}
	}
	first := start(t, c, feed.Options{Topic: topic}, "")
	first.wantValues(t, "kept")
	first.stop()
	if first.err != nil {
		t.Fatal(first.err)
	}

	produce(t, c.Client, topic, "later")
	second := start(t, c, feed.Options{Topic: topic}, "")
	second.wantValues(t, "later")
	if claim := second.claims[0]; claim.Offset != 4 || !strings.Contains(claim.Metadata, `"to":4`) || claim.Topic.ID == (kadm.TopicID{}) {
		t.Errorf("the successor's claim is %+v, want offset 4 with its metadata and the topic's id", claim)
	}
}

func TestBacklogComesInFullBatchesThatAreBounded(t *testing.T) {
	c := kafkatest.Fake(t)
	topic := c.CreateTopic(t, "in", 1)
	var values []string
	for i := range 500 {
		values = append(values, fmt.Sprintf("%01000d", i))
	}
	produce(t, c.Client, topic, values...)
	s := start(t, c, feed.Options{Topic: topic, BatchBytes: 50_000}, "")
	s.wantValues(t, values...)
	if s.largest < 25 || s.largest > 50 {
		t.Errorf("the largest write had %d records of 1,000 bytes, with a bound of 50,000", s.largest)
	}
}

func TestAGenerationThatHasEndedCannotCommit(t *testing.T) {
	c := kafkatest.Fake(t)
	o := feed.Options{Topic: c.CreateTopic(t, "in", 2)}
	first := start(t, c, o, "")
	var old *feed.Generation
	first.until(t, "it has both partitions", func() bool { old = first.gen; return len(first.claims) == 2 })
	second := start(t, c, o, "")
	second.until(t, "it has a partition", func() bool { return len(second.claims) == 1 })
	first.until(t, "it has the other", func() bool { return len(first.claims) == 1 })
	if err := old.Commit(t.Context(), feed.Progress{Offset: 7}); !retry.Transient(err) {
		t.Errorf("a commit of the earlier generation gives %v, want a refusal after which the sink starts again", err)
	}
	second.stop()
	first.until(t, "it has both again", func() bool { return len(first.claims) == 2 })
}

func TestAddedPartitionIsRead(t *testing.T) {
	c := kafkatest.Fake(t)
	topic := c.CreateTopic(t, "in", 1)
	s := start(t, c, feed.Options{Topic: topic}, "")
	s.until(t, "it has the partition", func() bool { return len(s.claims) == 1 })
	if _, err := c.Admin.CreatePartitions(t.Context(), 1, topic); err != nil {
		t.Fatal(err)
	}
	s.until(t, "it has the new one too", func() bool { return len(s.claims) == 2 })
}

func TestMissingTopicIsWaitedForAndADeletedOneIsDataLoss(t *testing.T) {
	c := kafkatest.Fake(t)
	s := start(t, c, feed.Options{Topic: c.Prefix + "in"}, "")
	s.until(t, "it says what it waits for", func() bool { return strings.Contains(s.link.Status().NotReady, "does not exist") })
	topic := c.CreateTopic(t, "in", 1)
	produce(t, c.Client, topic, "a")
	s.wantValues(t, "a")
	if _, err := c.Admin.DeleteTopic(t.Context(), topic); err != nil {
		t.Fatal(err)
	}
	<-s.done
	if !errors.Is(s.err, kafka.ErrDataLoss) {
		t.Errorf("the sink ends with %v, want data loss", s.err)
	}
}

func TestGapIsDataLoss(t *testing.T) {
	c := kafkatest.Fake(t)
	o := feed.Options{Topic: c.CreateTopic(t, "in", 1)}
	produce(t, c.Client, o.Topic, "a")
	first := start(t, c, o, "")
	first.wantValues(t, "a")
	first.stop()
	produce(t, c.Client, o.Topic, "unread", "c")
	var cut kadm.Offsets
	cut.AddOffset(o.Topic, 0, 2, -1)
	if _, err := c.Admin.DeleteRecords(t.Context(), cut); err != nil {
		t.Fatal(err)
	}
	second := start(t, c, o, "")
	<-second.done
	if !errors.Is(second.err, kafka.ErrDataLoss) || len(second.values) > 0 {
		t.Errorf("the sink got %q and ends with %v, want nothing and data loss", second.values, second.err)
	}
}

func TestRejectedRecordStopsTheSinkOrBecomesADeadLetter(t *testing.T) {
	c := kafkatest.Fake(t)
	o := feed.Options{Topic: c.CreateTopic(t, "in", 1)}
	produce(t, c.Client, o.Topic, "bad", "good")
	strict := start(t, c, o, "")
	<-strict.done
	if !strings.Contains(fmt.Sprint(strict.err), "partition 0 offset 0 is refused: it is bad") {
		t.Errorf("with no dead-letter topic the sink ends with %v", strict.err)
	}

	lenient := start(t, c, o, "dead")
	lenient.wantValues(t, "good")
	reader, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.ConsumeTopics("dead"))
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	letter := reader.PollFetches(t.Context()).Records()[0]
	got := fmt.Sprintf("%s %s %s", letter.Key, letter.Value, letter.Headers)
	for _, want := range []string{"key bad", "message it is bad}", "reason refused}", "step test sink}", "topic " + o.Topic, "offset 0}"} {
		if !strings.Contains(got, want) {
			t.Errorf("the letter lacks %q: %s", want, got)
		}
	}
	if n := lenient.link.Status().Tables[0].DeadLetters; n != 1 {
		t.Errorf("the status counts %d dead letters, want 1", n)
	}
}
