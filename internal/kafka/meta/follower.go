package meta

import (
	"bytes"
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/task"
)

// A Follower keeps up with what is committed to a meta topic, and reads little more than what is
// new each time. It waits for no transaction, so it may be behind; a recovery needs its Reader.
type Follower struct {
	Reader
	contents  Contents
	undecoded latestRecords // checkpoints, which are many and seldom asked for
}

// Follow returns the contents less their checkpoints. They last until the next call.
func (f *Follower) Follow(ctx context.Context) (Contents, error) {
	end, err := f.End(ctx)
	switch {
	case err != nil || end == f.contents.Next:
	case f.contents.Next == 0 || end < f.contents.Next || end-f.contents.Next > 2*SnapshotEvery:
		err = f.Reread(ctx)
	default:
		err = f.readUpTo(ctx, end)
	}
	contents := f.contents
	contents.Checkpoints = nil
	return contents, err
}

// Reread goes on from what the Reader reads.
func (f *Follower) Reread(ctx context.Context) error {
	contents, err := f.Read(ctx)
	if err == nil {
		f.contents, f.undecoded = contents, latestRecords{}
	}
	return err
}

func (f *Follower) readUpTo(ctx context.Context, end int64) error {
	topic, err := kafka.DescribeTopic(ctx, f.Client, f.Topic)
	for err == nil && f.contents.Next < end {
		var fetched kafka.Fetched
		fetched, err = kafka.Fetch{Topic: topic, From: f.contents.Next, Committed: true}.Do(ctx, f.Client)
		if err != nil || fetched.Next <= f.contents.Next {
			break
		}
		if err = f.take(fetched.Records); err == nil {
			f.contents.Next = fetched.Next
		}
	}
	return err
}

func (f *Follower) take(records []*kgo.Record) error {
	for _, record := range records {
		switch {
		case record.Attrs.IsControl() || string(record.Key) == snapshotKey:
		case bytes.HasPrefix(record.Key, []byte("task/")):
			f.undecoded[string(record.Key)] = record
		default:
			e, err := decode(record)
			if err != nil {
				return err
			}
			f.contents.set(string(record.Key), e)
		}
	}
	return nil
}

// Checkpoints returns those that it has come to.
func (f *Follower) Checkpoints() (*task.Checkpoints, error) {
	for key, record := range f.undecoded {
		e, err := decode(record)
		if err != nil {
			return nil, err
		}
		f.contents.set(key, e)
		delete(f.undecoded, key)
	}
	return task.IndexCheckpoints(f.contents.Checkpoints), nil
}
