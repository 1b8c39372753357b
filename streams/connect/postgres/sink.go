package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
	"github.com/weirstreams/weir/streams/connect/internal/link"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/target"
)

// SinkOptions say what a [Sink] writes, and where. All are required.
type SinkOptions struct {
	// DSN is the database, as postgres://user:password@host:5432/database or as host=... user=...
	DSN string

	// Topic has values in Avro, and keys in Avro or plain text.
	Topic string

	// Table is "table" or "schema.table", spelled as in the catalog, with no quotes
	// added. It is created if it is missing.
	Table string

	_ [0]func() // forbids ==, so that any field can be added
}

// A Sink keeps a table equal to a topic: a record replaces the row of its key, and a
// tombstone deletes it. Offsets are stored in the same transaction as the rows, so no
// change is applied twice. Sinks with one AppID share the topic's partitions.
type Sink struct {
	link     *link.Link
	feed     *feed.Feed
	database *pgx.ConnConfig
	settings string // the statements with which each transaction begins
	table    target.Name
	topic    string
	strayed  time.Time // when the group was last seen to be ahead of the database

	unaudited atomic.Pointer[string] // why the last audit failed, or nil
	auditing  atomic.Bool            // the second connection has been opened

	_ [0]func() // forbids ==, so that any field can be added
}

var _ connect.Connector = (*Sink)(nil)

// sinkBatchBytes keeps a transaction short, since a rebalance waits for it.
const sinkBatchBytes = 4 << 20

// NewSink checks its settings. It does no I/O.
func NewSink(config connect.Config, options SinkOptions) (_ *Sink, err error) {
	s := &Sink{topic: options.Topic}
	if s.link, err = link.New(config, "postgres sink", connect.TableStatus{Table: options.Table, Topic: options.Topic}); err != nil {
		return nil, err
	}
	if config.Registry == nil {
		return nil, errors.New("Config.Registry is not set; a sink needs the registry that holds the topic's Avro schemas")
	}
	if s.feed, err = feed.New(s.link, feed.Options{Topic: options.Topic, BatchBytes: sinkBatchBytes, StartOver: target.StartOver(config.AppID)}); err != nil {
		return nil, err
	}
	if s.table, err = target.ParseName(options.Table); err != nil {
		return nil, fmt.Errorf("SinkOptions.Table is %q, and %w; choose another", options.Table, err)
	}
	if s.database, s.settings, err = parseSinkDSN(options.DSN, config.AppID); err != nil {
		return nil, err
	}
	return s, nil
}

// parseSinkDSN also returns the statements with which each transaction begins.
func parseSinkDSN(dsn, appID string) (*pgx.ConnConfig, string, error) {
	database, err := parseDSN(dsn, appID)
	if err != nil {
		return nil, "", err
	}
	// The server ends the transaction of an instance that has frozen, and its successor waits longer than that takes.
	settings := maps.Clone(textSettings)
	for name, value := range map[string]string{"idle_in_transaction_session_timeout": "10s", "lock_timeout": "15s"} {
		settings[name] = cmp.Or(takeParameter(database, name), value)
	}
	return database, setLocal(settings), nil
}

// Run implements [connect.Connector]. Its error wraps streams.ErrDataLoss if the topic or
// the table was replaced, or if records or tombstones were deleted before the sink had read them.
func (s *Sink) Run(ctx context.Context) error {
	writing, auditing := rows.NewDecoder(s.link.Registry, s.topic), rows.NewDecoder(s.link.Registry, s.topic)
	var auditor target.Auditor
	var keys recount
	return s.link.Run(ctx, func(ctx context.Context, admin *kgo.Client) error {
		w := &sinkWriter{sinkSession: sinkSession{Sink: s, decoder: writing}, claims: map[int32]target.Claim{}, unmirrored: map[int32]bool{}}
		defer w.close()
		// An instance that cannot reach the database stays out of the group, and leaves the work to those that can.
		if err := w.open(ctx); err != nil {
			return err
		}
		keys.admin = admin
		var audits sync.WaitGroup
		defer audits.Wait()
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		audits.Go(func() { fail((&sinkSession{Sink: s, decoder: auditing}).audit(ctx, &auditor, &keys)) })
		err := s.feed.Run(ctx, admin, w)
		if cause := context.Cause(ctx); errors.Is(cause, target.ErrOtherWriter) {
			return cause
		}
		return err
	})
}

// Status implements [connect.Connector].
func (s *Sink) Status() connect.Status {
	status := s.link.Status()
	if why := s.unaudited.Load(); why != nil {
		status.Tables[0].State, status.Tables[0].Error = connect.Parked, *why
	} else if !s.auditing.Load() && status.Tables[0].State == connect.Following {
		status.Tables[0].State = connect.Starting
	}
	return status
}
