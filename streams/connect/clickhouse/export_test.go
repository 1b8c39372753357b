package clickhouse

import (
	"context"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

var usualEvery, usualRest = roundEvery, passRest

// Each test then also shows that the comparison raises no false alarm.
func init() { roundEvery, passRest = 0, 5 }

// CompareAsUsual gives the comparison its usual pace.
func CompareAsUsual(b *testing.B) {
	every, rest := roundEvery, passRest
	roundEvery, passRest = usualEvery, usualRest
	b.Cleanup(func() { roundEvery, passRest = every, rest })
}

// FirstDifference makes one pass over partition 0 with a committed progress, for a sink that is not running. It returns an offset, or -1.
func (s *Sink) FirstDifference(ctx context.Context, end int64, progress string) (int64, error) {
	defer s.server.client.CloseIdleConnections()
	admin, err := kgo.NewClient(s.link.Options()...)
	if err != nil {
		return 0, err
	}
	defer admin.Close()
	p := &partition{fence: fence{Topic: s.options.Topic}, offset: end, decoder: rows.NewDecoder(s.link.Registry, s.options.Topic)}
	if p.metadata, err = readMetadata(progress, s.link.AppID); err != nil {
		return 0, err
	}
	p.metadata.Round = round{End: end}
	c := &comparer{
		link: s.link, admin: admin, witnessed: !p.metadata.Blind, partition: p,
		table: &table{server: s.server, log: s.link.Logger, name: s.options.Table, mode: s.options.Mode, registry: s.link.Registry},
	}
	_, d, err := c.compare(ctx)
	if d == nil {
		return -1, err
	}
	return d.offset, err
}
