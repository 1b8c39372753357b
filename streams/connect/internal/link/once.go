package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

// Once does a job as soon as a broker answers. Unlike Run, it gives up at the first error.
func (l *Link) Once(ctx context.Context, job func(*kgo.Client) error) error {
	client, err := l.connect(ctx)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	defer client.Close()
	return acl.Explain(job(client), l.Brokers[0])
}

// ResetGroup is Once for a sink's reset, which it refuses while the group has members.
// The job says at which of its steps the group is deleted.
func (l *Link) ResetGroup(ctx context.Context, job func(client *kgo.Client, deleteGroup func() error) error) error {
	return l.Once(ctx, func(client *kgo.Client) error {
		group, err := kafka.DescribeGroup(ctx, client, l.AppID)
		if err != nil {
			return acl.Denied(err, acl.Group(l.AppID))
		} else if len(group.Members) > 0 {
			return l.stillRunning()
		}
		return job(client, func() error { return l.deleteGroup(ctx, client) })
	})
}

func (l *Link) stillRunning() error {
	return fmt.Errorf("sink %q is running; stop all its instances first. One that was killed counts until its session times out", l.AppID)
}

func (l *Link) deleteGroup(ctx context.Context, client *kgo.Client) error {
	ctx, cancel := context.WithTimeout(ctx, l.StartTimeout)
	defer cancel()
	err := retry.Do(ctx, l.Logger, "the group's coordinator", func(ctx context.Context) error {
		_, err := kadm.NewClient(client).DeleteGroup(ctx, l.AppID)
		return retry.Kafka(err)
	})
	switch {
	case err == nil || errors.Is(err, kerr.GroupIDNotFound):
		return nil
	case errors.Is(err, kerr.NonEmptyGroup):
		return l.stillRunning()
	case acl.Refused(err):
		return fmt.Errorf("cannot delete group %q: %w; allow Delete on that group", l.AppID, err)
	}
	return fmt.Errorf("cannot delete group %q: %w", l.AppID, err)
}
