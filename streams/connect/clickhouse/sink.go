package clickhouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// A Mode says what a table keeps of a topic.
type Mode string

// The modes.
const (
	// Append keeps a row for each record. That of a tombstone has the key, and _deleted set.
	Append Mode = "append"

	// Mirror keeps the last row of each key, in a ReplacingMergeTree that is read with FINAL.
	Mirror Mode = "mirror"
)

// SinkOptions say what a sink writes, and where. All but Mode are required.
type SinkOptions struct {
	// DSN is the server's HTTP interface, as https://user:password@host:8443/database.
	// Parameters after a "?" are settings for every query.
	DSN string

	// Topic has Avro values in the registry's framing.
	Topic string

	// Table is a name in the DSN's database, taken as it is. The table is created if it is missing.
	Table string

	// Mode is Append by default.
	Mode Mode

	_ [0]func() // forbids ==, so that any field can be added
}

// A Sink is a [connect.Connector] that writes a topic to a table. Sinks with the same AppID share the partitions.
type Sink struct {
	options SinkOptions
	link    *link.Link
	feed    *feed.Feed
	server  *server
}

// These spare the server, to which each insert is a part that has to be merged.
const (
	pace       = 500 * time.Millisecond
	batchBytes = 32 << 20
)

// NewSink checks its settings. It does no I/O.
func NewSink(config connect.Config, options SinkOptions) (_ *Sink, err error) {
	options.Mode = cmp.Or(options.Mode, Append)
	switch {
	case config.Registry == nil:
		return nil, errors.New("Config.Registry is not set; a sink needs the registry that holds the topic's schemas")
	case options.Table == "" || options.Table == fenceTable:
		return nil, fmt.Errorf("SinkOptions.Table is %q; name a table for the rows", options.Table)
	case options.Mode != Append && options.Mode != Mirror:
		return nil, fmt.Errorf("SinkOptions.Mode is %q; it must be %q or %q", options.Mode, Append, Mirror)
	}
	s := &Sink{options: options}
	if s.server, err = parseDSN(options.DSN); err != nil {
		return nil, err
	}
	if s.link, err = link.New(config, "clickhouse sink", connect.TableStatus{Table: options.Table, Topic: options.Topic}); err != nil {
		return nil, err
	}
	s.feed, err = feed.New(s.link, feed.Options{
		Topic: options.Topic, MinInterval: pace, BatchBytes: batchBytes,
		AppendOnly: options.Mode == Append, StartOver: "To be rid of those rows, " + startOver(config.AppID),
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Run writes until ctx ends, and then returns nil, or until something fails that waiting
// cannot fix. It may be called once.
func (s *Sink) Run(ctx context.Context) error {
	defer s.server.client.CloseIdleConnections()
	differences := map[int32]*difference{}
	return s.link.Run(ctx, func(ctx context.Context, admin *kgo.Client) error {
		w := &writer{
			running: ctx, link: s.link, server: s.server, partitions: map[int32]*partition{}, admin: admin, differences: differences,
			table: &table{server: s.server, log: s.link.Logger, name: s.options.Table, mode: s.options.Mode, app: s.link.AppID, registry: s.link.Registry},
		}
		// The group is joined only once the server answers, so that its absence causes no rebalances.
		if err := s.server.checkSettings(ctx); err != nil {
			return err
		}
		if err := w.table.refresh(ctx); err != nil {
			return err
		}
		if err := ensureFenceTable(ctx, s.server); err != nil {
			return err
		}
		err := s.feed.Run(ctx, admin, w)
		if ctx.Err() == nil {
			s.link.Update(func(s *connect.Status) { s.Tables[0].State, s.Tables[0].Error = connect.Parked, err.Error() })
		}
		return err
	})
}

// Status may be called at any time, from any goroutine.
func (s *Sink) Status() connect.Status { return s.link.Status() }
