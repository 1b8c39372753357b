package postgres

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// A SourceDescription is what a source's last checkpoint says.
type SourceDescription struct {
	AppID string `json:"appId"`

	// Mode is empty after [ResetSource], and Slot for a source that polls.
	Mode Mode   `json:"mode"`
	Slot string `json:"slot,omitempty"`

	// CheckpointTopic holds the checkpoints, and Checkpoint is the time of the last. A source
	// that runs writes one at least every 10 s. It is zero if an earlier release wrote that.
	CheckpointTopic string    `json:"checkpointTopic"`
	Checkpoint      time.Time `json:"checkpoint,omitzero"`

	// Stopped says that the source has ended or lost its database, or has written no checkpoint for 30 s.
	Stopped bool `json:"stopped"`

	Tables []TableDescription `json:"tables"`

	database string
}

// A TableDescription is one table's part of a [SourceDescription].
type TableDescription struct {
	Table string `json:"table"`

	// Topic is empty for a table that has been parked from the start.
	Topic string `json:"topic,omitempty"`

	// State is Stopped for each table of a source that has, unless it is parked.
	State connect.State `json:"state"`

	// Error is why it is parked, and Reload why a reload is due or under way.
	Error  string `json:"error,omitempty"`
	Reload string `json:"reload,omitempty"`
}

// DescribeSource reads a source's checkpoint. It needs no database and no registry.
func DescribeSource(ctx context.Context, config connect.Config) (d *SourceDescription, err error) {
	err = withCheckpoint(ctx, config, func(_ *link.Link, _ *kgo.Client, c *checkpoint) error {
		d = &SourceDescription{AppID: config.AppID, Mode: c.Mode, CheckpointTopic: checkpointTopic(config.AppID), Checkpoint: c.Time}
		d.Stopped, d.database = c.stopped(), c.Database
		if c.Mode == Stream {
			d.Slot = slotName(config.AppID)
		}
		names := slices.AppendSeq(slices.Collect(maps.Keys(c.Tables)), maps.Keys(c.Parked))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			d.Tables = append(d.Tables, c.describe(name))
		}
		return nil
	})
	return d, err
}

// SlotIsGone reports whether the source's slot was dropped, or has lost the log that it was keeping. It
// cannot tell, and known is false, if the source has no slot or the DSN is not that of its database.
func (d *SourceDescription) SlotIsGone(ctx context.Context, dsn string) (gone, known bool, err error) {
	if d.Slot == "" {
		return false, false, nil
	}
	config, err := parseDSN(dsn, d.AppID)
	if err != nil {
		return false, false, err
	}
	conn, err := dial(ctx, config)
	if err != nil {
		return false, false, err
	}
	defer disconnect(conn)
	database, _, err := identify(ctx, conn, Poll) // which asks the least of the role
	if err != nil || database != d.database {
		return false, false, err
	}
	found, err := findSlot(ctx, conn, d.Slot)
	if err != nil {
		return false, false, err
	}
	return found == nil || found.lost || !found.ours, true, nil
}

// stopped gives a source that was killed the time of three checkpoints. Format 1 has no time, and no table that is Following.
func (c *checkpoint) stopped() bool {
	return c.ended || c.Mode == "" || !c.Time.IsZero() && time.Since(c.Time) > 3*checkEvery
}

func (c *checkpoint) describe(name string) TableDescription {
	table := cmp.Or(c.Tables[name], &progress{})
	d := TableDescription{Table: name, Topic: table.Topic, State: connect.Following, Error: c.Parked[name], Reload: table.pendingReload(c.requests[name])}
	switch {
	case d.Error != "":
		d.State = connect.Parked
	case c.stopped():
		d.State = connect.Stopped
	case d.Reload != "":
		d.State = connect.Reloading
	case !table.Loaded:
		d.State = connect.Loading
	case !table.Following:
		d.State = connect.Starting
	}
	return d
}
