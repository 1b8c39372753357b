package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/link"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/target"
)

// ResetOptions say where the sink that [ResetSink] resets has written.
type ResetOptions struct {
	DSN string // as in its [SinkOptions]

	_ [0]func() // forbids ==, so that any field can be added
}

// ResetSink deletes the rows, the progress and the consumer group of the sink with the config's
// AppID, so that its next start fills the table from the topic. It returns what it has done. It
// refuses while the sink runs, and if it cannot tell the sink's rows from others. It needs no registry.
func ResetSink(ctx context.Context, config connect.Config, options ResetOptions) (done []string, err error) {
	l, err := link.New(config, "postgres sink")
	if err != nil {
		return nil, err
	}
	database, settings, err := parseSinkDSN(options.DSN, config.AppID)
	if err != nil {
		return nil, err
	}
	client, err := kgo.NewClient(l.Options()...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	if err := kafka.PingOnce(ctx, client); err != nil {
		return nil, fmt.Errorf("cannot reach Kafka at %q: %w", l.Brokers, err)
	}
	conn, err := dial(ctx, database)
	if err != nil {
		return nil, err
	}
	defer disconnect(conn)

	group, err := kafka.DescribeGroup(ctx, client, l.AppID)
	switch {
	case err != nil:
		return nil, acl.Explain(acl.Denied(err, acl.Group(l.AppID)), l.Brokers[0])
	case len(group.Members) > 0:
		return nil, stillRunning(l.AppID)
	}
	done, err = target.Reset(ctx, conn, settings, l.AppID, func() error { return deleteGroup(ctx, l, client) })
	if err != nil {
		return nil, err
	}
	return append(done, fmt.Sprintf("deleted consumer group %q", l.AppID)), nil
}

func stillRunning(app string) error {
	return fmt.Errorf("app %q is running; stop all its instances first. One that was killed counts until its session times out", app)
}

func deleteGroup(ctx context.Context, l *link.Link, client *kgo.Client) error {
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
		return stillRunning(l.AppID)
	case acl.Refused(err):
		return fmt.Errorf("cannot delete group %q: %w; allow Delete on that group", l.AppID, err)
	}
	return fmt.Errorf("cannot delete group %q: %w", l.AppID, err)
}
