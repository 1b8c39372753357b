package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pglogrepl"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/streams/connect/internal/link"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/snapshot"
)

const checkpointFormat = 1

func checkpointTopic(appID string) string { return appID + "-checkpoint" }

// A checkpoint is all of a source's progress. Each Kafka transaction ends with one.
type checkpoint struct {
	Format int    `json:"format"`
	Owner  string `json:"owner"`
	Mode   Mode   `json:"mode"`

	// Database is the server's system identifier and the database's OID.
	Database string `json:"database"`

	// LSN is the furthest that the stream has been read. It is 0 until there is a slot.
	LSN pglogrepl.LSN `json:"lsn,omitempty"`

	Tables map[string]*progress `json:"tables"`
}

// A progress is that of one table.
type progress struct {
	binding

	// ValueSchema is that of the table's columns, as last seen in the catalog.
	ValueSchema uint32 `json:"valueSchema"`

	// Position is where the table goes on in the stream. Each has its own, so that one
	// that is loading or parked can wait while the others pass.
	Position position `json:"position,omitzero"`

	// After holds the texts of the last row that was read, in the columns that order the reading.
	After []string `json:"after,omitempty"`

	Loaded bool `json:"loaded,omitempty"`

	// Invalid says why the topic can never be right again. The table then needs none of the log.
	Invalid string `json:"spoiled,omitempty"`

	// DeadLettered says that the topic may lack some row's last version.
	DeadLettered bool `json:"deadLettered,omitempty"`

	// Parts are those of the load, oldest first, until the stream has passed them all.
	Parts []loadPart `json:"parts,omitempty"`
}

// A binding is what must stay the same for a topic to go on as a table's copy.
type binding struct {
	Topic   string `json:"topic"`
	TopicID string `json:"topicId"`

	// Partitions is the count at the start. More may be added, but a key must not move.
	Partitions int32 `json:"partitions"`

	Relation uint32 `json:"relation"`

	// Membership is the OID of the table's entry in the publication.
	Membership uint32 `json:"membership,omitempty"`

	Key       []string `json:"key"`
	KeySchema uint32   `json:"keySchema"`

	// Cursor is the column by which a table is polled.
	Cursor string `json:"cursor,omitempty"`
}

// A position is before the change to a table with that Ordinal, from 0, in the transaction that commits at LSN.
type position struct {
	LSN     pglogrepl.LSN `json:"lsn"`
	Ordinal int64         `json:"ordinal,omitempty"`
}

func (p position) before(q position) bool {
	return cmp.Or(cmp.Compare(p.LSN, q.LSN), cmp.Compare(p.Ordinal, q.Ordinal)) < 0
}

// A loadPart is the rows that were read under one snapshot: those with keys above After,
// up to the next part's. A load that is never interrupted has one.
type loadPart struct {
	After    []string          `json:"after,omitempty"`
	Snapshot snapshot.Snapshot `json:"snapshot"`

	// LSN is past the commit of all that the snapshot sees.
	LSN pglogrepl.LSN `json:"lsn"`
}

// needed is where the slot must be able to go on from.
func (c *checkpoint) needed() pglogrepl.LSN {
	lsn := c.LSN
	for _, table := range c.Tables {
		lsn = min(lsn, table.Position.LSN)
	}
	return lsn
}

// readCheckpoint returns the last that was committed, or an empty one.
func readCheckpoint(ctx context.Context, l *link.Link, client *kgo.Client) (*checkpoint, error) {
	topic := checkpointTopic(l.AppID)
	start, end, err := kafka.ListExtent(ctx, client, topic, kafka.HighWatermark)
	if err != nil {
		return nil, err
	}
	var last *kgo.Record
	err = kafka.ReadRange(ctx, l.Options(), kafka.PartitionRange(topic, 0, start[0], end[0]), func(records []*kgo.Record) error {
		if len(records) > 0 {
			last = records[len(records)-1]
		}
		return nil
	})
	if err != nil || last == nil {
		return &checkpoint{Tables: map[string]*progress{}}, err
	}
	return decodeCheckpoint(topic, last.Value)
}

func decodeCheckpoint(topic string, text []byte) (*checkpoint, error) {
	c := &checkpoint{}
	err := json.Unmarshal(text, c)
	whole := err == nil && c.Format >= 1 && c.Tables != nil
	for _, table := range c.Tables {
		whole = whole && table != nil && table.Partitions > 0
	}
	switch {
	case c.Format > checkpointFormat:
		return nil, fmt.Errorf("the checkpoint in topic %q has format %d, and this release knows formats up to %d; run a newer release", topic, c.Format, checkpointFormat)
	case !whole:
		return nil, fmt.Errorf("the last record of topic %q is not a source's checkpoint; if the topic has another use, choose a new AppID", topic)
	}
	return c, nil
}
