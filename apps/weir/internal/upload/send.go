package upload

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/access"
)

// sendPatience is how long the broker may acknowledge nothing.
const sendPatience = 30 * time.Second

// send uses no transaction, which would need a right of its own and end after at most 15
// minutes. If it fails part of the way, it says how far it came.
func (u *upload) send(ctx context.Context, settings access.Settings, records int64) error {
	batchBytes := max(u.topic.batchBytes, 512) // the least that kgo takes
	client, err := settings.Dial(ctx,
		kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)), // murmur2, as in Java
		kgo.ProducerBatchMaxBytes(int32(batchBytes)), kgo.MaxBufferedBytes(max(16<<20, batchBytes)),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(-1)) // a new topic takes a moment
	if err != nil {
		return err
	}
	defer client.Close()

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	// Not kgo's delivery timeout, which runs from a record's own time, and that may be old.
	stalled := time.AfterFunc(sendPatience, func() { fail(fmt.Errorf("the broker has acknowledged nothing for %v", sendPatience)) })
	defer stalled.Stop()
	var acknowledged atomic.Int64
	err = u.lines.each(ctx, "writing", u.split, func(e entry) error {
		r, err := u.encode(e)
		if err != nil {
			return err
		}
		line := e.line
		client.Produce(ctx, r, func(_ *kgo.Record, err error) {
			if err != nil {
				fail(fmt.Errorf("line %d: %w", line, err))
				return
			}
			acknowledged.Add(1)
			stalled.Reset(sendPatience)
		})
		return nil
	})
	if err == nil {
		err = client.Flush(ctx)
	}
	if acknowledged.Load() == records {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return fmt.Errorf("the principal lacks Write on topic %q, which has taken %d of %d records; have an administrator grant it", u.Topic, acknowledged.Load(), records)
	}
	return fmt.Errorf("%w\nTopic %q has acknowledged %d of %d records, and may hold more of them. Writing the whole file again gives each key its right value",
		err, u.Topic, acknowledged.Load(), records)
}
