package upload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/streams/access"
)

// Options are the flags of weir produce.
type Options struct {
	Topic string

	// Key holds the paths of the key's fields. With none, a line has a key and a value.
	Key    []string
	Delete bool

	Format, KeyFormat string
	Schema            string // as ReadSchema gives it

	Partitions int32
	Create     bool // even if the name is near another topic's
	Events     bool // no record replaces another, so the topic must not be compacted

	// Progress starts a stage of so many lines, or of -1 if that is not known.
	Progress func(stage string, lines int64) *progressbar.ProgressBar
}

// A Summary says what has been done.
type Summary struct {
	Topic      string `json:"topic"`
	Records    int64  `json:"records"`
	Tombstones int64  `json:"tombstones"` // of those records
	Format     string `json:"format,omitempty"`
	SchemaID   uint32 `json:"schemaId,omitempty"`
	Inferred   bool   `json:"schemaInferred"`
	Created    bool   `json:"created"`
	Partitions int32  `json:"partitions,omitempty"`
	Compacted  bool   `json:"compacted"`
}

// An upload goes over its lines three times: to learn their types, to check that each can
// be written, and to write them. The cluster is not changed before the third.
type upload struct {
	Options
	cluster *record.Cluster
	topic   topic
	lines   *spool
	keys    keys
	values  values
}

// Run writes the lines of a file. Name is what errors call the file.
func Run(ctx context.Context, settings access.Settings, o Options, name string, file io.Reader) (s Summary, err error) {
	u := &upload{Options: o}
	if u.cluster, err = record.Connect(ctx, settings); err != nil {
		return s, err
	}
	defer u.cluster.Close()
	if err := u.inspect(ctx); err != nil {
		return s, err
	}
	if u.lines, err = newSpool(&o); err != nil {
		return s, err
	}
	defer u.lines.close()

	s.Topic = o.Topic
	if err := u.check(ctx, file, &s); ctx.Err() != nil {
		return s, fmt.Errorf("interrupted; nothing was written to %q", o.Topic)
	} else if err != nil {
		return s, fmt.Errorf("nothing was written: %s: %w", name, err)
	}
	if s.Records == 0 {
		return s, nil
	}
	// Schemas go first, since a registry is likelier than a broker to refuse.
	if err := u.values.register(u.cluster.Registry, o.Topic+"-value"); err != nil {
		return s, err
	}
	if err := u.keys.register(u.cluster.Registry, o.Topic+"-key"); err != nil {
		return s, err
	}
	if s.Created, err = u.create(ctx); err != nil {
		return s, err
	}
	s.Format, s.SchemaID, s.Inferred = u.values.format, u.values.id, u.values.inference != nil && u.values.id != 0
	s.Partitions, s.Compacted = u.topic.partitions, u.topic.compacted
	return s, u.send(ctx, settings, s.Records)
}

func (u *upload) check(ctx context.Context, file io.Reader, s *Summary) error {
	err := u.lines.fill(ctx, file, func(e entry) error {
		s.Records++
		if e.value == nil {
			s.Tombstones++
		}
		if err := u.topic.admit(e); err != nil {
			return err
		}
		if err := u.values.learn(e.line, e.value); err != nil {
			return err
		}
		return u.keys.learn(e.line, e.key)
	})
	if err != nil {
		return err
	}
	if err := u.values.finish(u.Topic); err != nil {
		return err
	}
	if err := u.keys.finish(u.Topic + " key"); err != nil {
		return err
	}
	return u.lines.each(ctx, "checking", func(e entry) error {
		r, err := u.encode(e)
		if err != nil {
			return err
		}
		return u.topic.fits(r)
	})
}

func (u *upload) encode(e entry) (r *kgo.Record, err error) {
	r = &kgo.Record{Topic: u.Topic, Headers: e.headers, Timestamp: e.time}
	if e.value != nil {
		if r.Value, err = u.values.encode(e.value); err != nil {
			return nil, err
		}
	}
	if e.key != nil {
		r.Key, err = u.keys.encode(e.key)
	}
	return r, err
}

// sendTimeout is how long the broker may acknowledge nothing.
const sendTimeout = 30 * time.Second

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
	stalled := time.AfterFunc(sendTimeout, func() { fail(fmt.Errorf("the broker has acknowledged nothing for %v", sendTimeout)) })
	defer stalled.Stop()
	var acknowledged atomic.Int64
	err = u.lines.each(ctx, "writing", func(e entry) error {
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
			stalled.Reset(sendTimeout)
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
