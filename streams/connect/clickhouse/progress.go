package clickhouse

import (
	"encoding/json"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/connect/internal/feed"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

const metadataFormat = 1

// metadata is that of a committed offset. All before the offset is in the table.
type metadata struct {
	Format int    `json:"weirClickHouse"`
	Table  string `json:"table,omitempty"` // its UUID, once the partition has been written to it
	Name   string `json:"name,omitempty"`  // of the table
	Epoch  int64  `json:"epoch"`

	// If Until is set, the records from the offset up to it may be in the table or not.
	// Since is the epoch in which they were first sent. It is in their token, so that a
	// range that is sent again on purpose, after a reset, is not taken for a repeat.
	Until int64 `json:"until,omitempty"`
	Since int64 `json:"since,omitempty"`
}

// readMetadata takes "" too, which Kafka's tools leave when they set an offset.
func readMetadata(text, group string) (n metadata, err error) {
	switch {
	case text == "":
	case json.Unmarshal([]byte(text), &n) != nil || n.Format < 1:
		return n, fmt.Errorf("the offsets of group %q are not a ClickHouse sink's; choose a new AppID", group)
	case n.Format > metadataFormat:
		return n, fmt.Errorf("the offsets of group %q have format %d, and this weir knows only %d; upgrade weir", group, n.Format, metadataFormat)
	}
	return n, nil
}

// A partition is one that this instance owns.
type partition struct {
	fence  fence // its epoch is this generation's
	raised bool

	offset   int64
	metadata metadata

	decoder  *rows.Decoder
	buffered []*kgo.Record // of an inherited intent, until all of that has been fetched
}

func (p *partition) progress() feed.Progress {
	p.metadata.Format = metadataFormat
	text, _ := json.Marshal(p.metadata) // numbers and a string
	return feed.Progress{Partition: p.fence.Partition, Offset: p.offset, Metadata: string(text)}
}

// intend notes that the records up to an offset are about to be sent, unless an earlier owner has.
func (p *partition) intend(until int64, tableID string) {
	p.fence.TableID, p.metadata.Table, p.metadata.Epoch = tableID, tableID, p.fence.Epoch
	if p.metadata.Until != until {
		p.metadata.Until, p.metadata.Since = until, p.fence.Epoch
	}
}

// reach notes that all before an offset is written.
func (p *partition) reach(offset int64) { p.offset, p.metadata.Until, p.metadata.Since = offset, 0, 0 }

// token is the same for whoever sends the intended range.
func (p *partition) token() string {
	return fmt.Sprintf("%s %s %d %d %d-%d", p.fence.App, p.fence.TopicID, p.fence.Partition, p.metadata.Since, p.offset, p.metadata.Until)
}
