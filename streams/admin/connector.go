package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/internal/kafka"
)

// A Source is what a source's last checkpoint says.
type Source struct {
	// Mode is "stream" or "poll", or empty after a reset. Slot is the replication slot of one that streams.
	Mode string `json:"mode"`
	Slot string `json:"slot,omitempty"`

	// SlotGone says whether that was dropped or has lost its log. It is nil unless the database was asked.
	SlotGone *bool `json:"slotGone,omitempty"`

	// Stopped says that the source has ended, lost its database or fallen silent.
	Stopped bool `json:"stopped"`

	// Checkpoint is when it was written, or zero if that is not known.
	Checkpoint time.Time     `json:"checkpoint,omitzero"`
	Tables     []SourceTable `json:"tables"`
}

// A SourceTable is one of a source's tables.
type SourceTable struct {
	Table string `json:"table"`
	Topic string `json:"topic,omitempty"` // none if it has been parked from the start
	State string `json:"state"`           // a connect.State

	// Error is why it is parked, and Reload why a reload is due or under way.
	Error  string `json:"error,omitempty"`
	Reload string `json:"reload,omitempty"`

	_ [0]func() // forbids ==, so that any field can be added
}

// A Sink is what a sink's consumer group says.
type Sink struct {
	// Table is empty until this release of the sink has committed an offset.
	Table string `json:"table,omitempty"`
	Topic string `json:"topic"`

	_ [0]func() // forbids ==, so that any field can be added
}

const (
	checkpointSuffix = "-checkpoint"
	sinkProtocol     = "weir-sink-" // and a hash of its table

	// A source that has stopped for less than this may be restarting.
	sourceAbandonedAfter = 5 * time.Minute
)

var checkpointKey = regexp.MustCompile(`^(checkpoint$|ended$|shape/|reload/)`)

func (e Engine) isConnector() bool {
	return e == EnginePostgresSource || e == EnginePostgresSink || e == EngineClickHouseSink || e == EngineSink
}

// sinkMetadata is that of a sink's offset.
type sinkMetadata struct {
	Postgres   int    `json:"weirPostgres"`
	ClickHouse int    `json:"weirClickHouse"`
	Table      string `json:"table"` // for ClickHouse its UUID
	Name       string `json:"name"`

	// CaughtUp is the last time at which it had read all that the partition then had, in milliseconds.
	CaughtUp int64 `json:"caughtUp"`
}

func readSinkMetadata(text string) (m sinkMetadata) {
	if json.Unmarshal([]byte(text), &m) != nil {
		return sinkMetadata{}
	}
	return m
}

// sinkOf returns no engine for the offsets of any other group.
func sinkOf(committed kadm.OffsetResponses) (engine Engine, sink Sink) {
	for _, o := range committed.Sorted() {
		switch m := readSinkMetadata(o.Metadata); {
		case m.Postgres > 0:
			engine, sink = EnginePostgresSink, Sink{Table: cmp.Or(sink.Table, m.Table), Topic: o.Topic}
		case m.ClickHouse > 0:
			engine, sink = EngineClickHouseSink, Sink{Table: cmp.Or(sink.Table, m.Name), Topic: o.Topic}
		}
	}
	return engine, sink
}

func identifySink(a *app) {
	engine, sink := sinkOf(a.committed)
	if engine == "" && strings.HasPrefix(a.group.protocol, sinkProtocol) {
		engine = EngineSink
	}
	if engine == "" {
		return
	}
	if reads := a.reads(); len(reads) == 1 {
		sink.Topic = reads[0]
	}
	a.engine, a.sink = engine, &sink
}

// hasCheckpoints reports whether an app id has a topic that a source has written.
func (c *cluster) hasCheckpoints(ctx context.Context, id string) (bool, error) {
	topic := id + checkpointSuffix
	if c.partitions(topic) == 0 {
		return false, nil
	}
	starts, err := c.list(ctx, kafka.LogStart, topic)
	if err != nil {
		return false, err
	}
	first, err := firstRecord(starts[0], math.MaxInt64, func(from int64) (kafka.Fetched, error) {
		return c.fetchAs(ctx, topic, kafka.Fetch{From: from})
	})
	if err != nil {
		return false, fmt.Errorf("cannot tell whether %q is a source: %w", id, err)
	}
	return first != nil && checkpointKey.Match(first.Key), nil
}

// identifySource leaves the engine of another program that has the source's id, as a source has no group.
func identifySource(ctx context.Context, c *cluster, a *app) error {
	own, err := c.hasCheckpoints(ctx, a.id)
	if err != nil && (a.engine != EngineConsumer || a.group.state != "") {
		a.assume("No source has its id, though %v.", err)
		return nil
	} else if !own {
		return err
	}
	if a.engine == EngineConsumer && a.group.protocol != streamsProtocol && a.group.protocol != gokaProtocol {
		a.engine = EnginePostgresSource
	}
	a.roles[a.id+checkpointSuffix] = RoleCheckpoint
	if c.describeSource == nil {
		a.assume("The source's tables are sound. To have them looked at, set Config.DescribeSource.")
		return nil
	}
	if a.source, err = c.describeSource(ctx, a.id); err != nil {
		return fmt.Errorf("cannot describe source %q: %w", a.id, err)
	}
	a.source.Tables = orEmpty(a.source.Tables)
	for _, table := range a.source.Tables {
		if table.Topic != "" && a.roles[table.Topic] == "" {
			a.roles[table.Topic] = RoleTable
		}
	}
	return nil
}

// discoverConnectors returns their ids, and what kept it from telling.
func discoverConnectors(ctx context.Context, c *cluster) (ids []string, failures []error) {
	for _, topic := range c.topics.Names() {
		id, named := strings.CutSuffix(topic, checkpointSuffix)
		if !named {
			continue
		}
		own, err := c.hasCheckpoints(ctx, id)
		if err != nil {
			failures = append(failures, err)
		} else if own {
			ids = append(ids, id)
		}
	}
	for _, listed := range c.listed.Sorted() {
		if g := c.groups[listed.Group]; g != nil && len(g.members) > 0 {
			if strings.HasPrefix(g.protocol, sinkProtocol) {
				ids = append(ids, listed.Group)
			}
			continue
		}
		committed, err := c.groupOffsets(ctx, listed.Group)
		if err != nil {
			failures = append(failures, err)
		} else if engine, _ := sinkOf(committed); engine != "" {
			ids = append(ids, listed.Group)
		}
	}
	return ids, failures
}
