package postgres

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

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
	err = l.ResetGroup(ctx, func(_ *kgo.Client, deleteGroup func() error) error {
		conn, err := dial(ctx, database)
		if err != nil {
			return err
		}
		defer disconnect(conn)
		done, err = target.Reset(ctx, conn, settings, l.AppID, deleteGroup)
		return err
	})
	if err != nil {
		return nil, err
	}
	return append(done, fmt.Sprintf("deleted consumer group %q", l.AppID)), nil
}
