package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// A Reason is the header __weir.errors.reason.
type Reason string

// The reasons for which a sink cannot deliver a record.
const (
	Undecodable Reason = "undecodable"
	Refused     Reason = "refused" // by the table
)

// A DeadLetter is a record that cannot be delivered.
type DeadLetter struct {
	Record *kgo.Record
	Reason Reason
	Cause  error
}

func (l DeadLetter) failure() error {
	return fmt.Errorf("topic %q partition %d offset %d is %s: %w", l.Record.Topic, l.Record.Partition, l.Record.Offset, l.Reason, l.Cause)
}

// Reject returns once Kafka has acknowledged each letter, so call it before progress moves
// past them. A crash between the two sends them again. If there is no dead-letter topic
// it returns the error that stops the sink, which names the first of the records.
func (gen *Generation) Reject(ctx context.Context, letters ...DeadLetter) error {
	switch {
	case len(letters) == 0:
		return nil
	case gen.letters == nil:
		return fmt.Errorf("%w\nTo set such records aside and go on, name a topic in Config.DeadLetterTopic", letters[0].failure())
	}
	if err := gen.letters.send(ctx, letters); err != nil {
		return err
	}
	gen.feed.report(func(s *connect.TableStatus) { s.DeadLetters += int64(len(letters)) })
	gen.feed.link.Logger.Warn("sent dead letters", "topic", gen.letters.topic.Name, "count", len(letters), "first", letters[0].failure())
	return nil
}

type deadLetterWriter struct {
	client *kgo.Client
	topic  link.Output
	step   string
	owner  task.LetterOwner
}

// newDeadLetterWriter returns nil if there is no dead-letter topic.
func newDeadLetterWriter(ctx context.Context, l *link.Link, admin *kgo.Client) (w *deadLetterWriter, err error) {
	if l.DeadLetterTopic == "" {
		return nil, nil
	}
	w = &deadLetterWriter{step: l.Status().Kind, owner: task.LetterOwner{App: l.AppID}}
	if w.topic, err = l.EnsureDeadLetterTopic(ctx, admin); err != nil {
		return nil, err
	}
	// A letter may be sent twice anyway, and a stop must not wait for a broker that is unavailable.
	w.client, err = kafka.NewClient(l.Options(kgo.ProducerBatchMaxBytes(w.topic.Limit), kgo.AllowIdempotentProduceCancellation())...)
	return w, err
}

func (w *deadLetterWriter) close() {
	if w != nil {
		w.client.Close()
	}
}

func (w *deadLetterWriter) send(ctx context.Context, letters []DeadLetter) error {
	records := make([]*kgo.Record, len(letters))
	for i, l := range letters {
		records[i] = w.record(l)
	}
	for _, result := range w.client.ProduceSync(ctx, records...) {
		if result.Err == nil {
			continue
		}
		err := acl.Denied(result.Err, acl.Topic(w.topic.Name, acl.Write))
		if errors.Is(err, kerr.MessageTooLarge) {
			err = fmt.Errorf("%w; raise the topic's max.message.bytes", err)
		}
		// The cause is only quoted, since it is the broker's error that says whether to try
		// again. Out of its tree, nothing shows which of its line breaks are a value's.
		cause := strings.ReplaceAll(letters[slices.Index(records, result.Record)].failure().Error(), "\n", `\n`)
		return retry.Kafka(fmt.Errorf("%s\nIts dead letter cannot be written to topic %q: %w", cause, w.topic.Name, err))
	}
	return nil
}

// record leaves the time to the client. The record's own may be so old that retention would take the letter at once.
func (w *deadLetterWriter) record(l DeadLetter) *kgo.Record {
	r := l.Record
	added := task.DeadLetterHeaders(l.Cause, w.step, string(l.Reason),
		task.TopicPartition{Topic: r.Topic, Partition: r.Partition}, task.Record{Offset: r.Offset, Time: task.Timestamp(r.Timestamp)})
	return &kgo.Record{
		Topic: w.topic.Name, Partition: r.Partition % w.topic.Partitions, Key: r.Key, Value: r.Value,
		Headers: slices.Concat(r.Headers, task.ConvertHeaders[kgo.RecordHeader](append(added, w.owner.Headers()...))),
	}
}
