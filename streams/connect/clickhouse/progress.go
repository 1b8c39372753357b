package clickhouse

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/connect/internal/feed"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// metadataFormat 1 had only the table's UUID, the epoch and the intent, and reads as one of this
// format that knows nothing else. A weir of that format would undercut a mirror's versions.
const metadataFormat = 2

// metadata is that of a committed offset. All before the offset is in the table.
type metadata struct {
	Format int    `json:"weirClickHouse"`
	Table  string `json:"table,omitempty"` // its UUID, once the partition has been written to it
	Name   string `json:"name,omitempty"`  // of the table
	Epoch  int64  `json:"epoch"`

	intent
	clock

	// Ranked says that a mirror has versions in place of offsets. Partitions is how many its topic had.
	Ranked     bool  `json:"ranked,omitempty"`
	Partitions int32 `json:"partitions,omitempty"`

	// The rest is what an audit goes by. The table has at least Rows of the partition, of which
	// the last is before offset Last. It may have some from the offset up to Held already.
	look
	Rows   int64  `json:"rows,omitempty"`
	Last   int64  `json:"last,omitempty"`
	Held   int64  `json:"held,omitempty"`
	Replay replay `json:"replay,omitempty"`

	Least int64 `json:"least,omitempty"` // the offset of its first row
	Exact bool  `json:"exact,omitempty"` // it has no more than Rows

	// Blind says that the table's offsets do not tell which of the partition's records it has.
	Blind bool `json:"blind,omitempty"`

	// These are the comparison's. It leaves out what is before Accepted, an offset that someone has set.
	Round    round `json:"round,omitzero"`
	Gaps     gaps  `json:"gaps,omitzero"`
	Accepted int64 `json:"accepted,omitempty"`

	GapsFrom int64       `json:"gapsFrom,omitempty"` // is where format 1 ended, which did not note its dead letters
	Refill   refillState `json:"refill,omitempty"`
}

// An intent says that the records from the offset up to Until may be in the table or not.
type intent struct {
	Until int64 `json:"until,omitempty"`

	// Since is the epoch in which they were first sent. It is in their token, so that a
	// range that is sent again on purpose, after a reset, is not taken for a repeat.
	Since int64 `json:"since,omitempty"`

	Sent       int64     `json:"sent,omitempty"`       // when that was, in seconds since 1970
	UntilClock int64     `json:"untilClock,omitempty"` // the partition's time after them
	Partial    bool      `json:"partial,omitempty"`    // only those that the table lacked were sent
	Views      viewState `json:"views,omitempty"`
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

	offset     int64
	end        int64 // of the log, as the generation began
	metadata   metadata
	committed  metadata // as this generation last sent it
	differs    bool     // from the table, as the last audit found
	suspect    bool     // the last pass of the comparison has found a difference
	uncompared error    // why that pass failed

	decoder  *rows.Decoder
	buffered []*kgo.Record // of an inherited intent, until all of that has been fetched
}

func (p *partition) progress() feed.Progress {
	p.metadata.Format = metadataFormat
	p.committed = p.metadata
	text, _ := json.Marshal(p.metadata) // numbers and a string
	return feed.Progress{Partition: p.fence.Partition, Offset: p.offset, Metadata: string(text)}
}

// intend notes that the records up to an offset are about to be sent, unless an earlier owner has.
func (p *partition) intend(until int64, tableID string) {
	p.fence.TableID, p.metadata.Table, p.metadata.Epoch = tableID, tableID, p.fence.Epoch
	if p.metadata.Until != until {
		p.metadata.intent = intent{Until: until, Since: p.fence.Epoch, Sent: time.Now().Unix(), Partial: p.offset < p.metadata.Held}
	}
}

// reach notes that all before an offset is written.
func (p *partition) reach(offset int64) {
	m := &p.metadata
	p.offset, m.Time, m.intent = offset, max(m.Time, m.UntilClock), intent{}
	if m.Held <= offset {
		m.Held = 0
	}
}

func (p *partition) refilling() bool {
	m := p.metadata
	return p.differs || m.Replay != "" || max(m.Held, m.FloorFrom) > max(p.offset, m.Until)
}

// logEnd is as far as the partition is known to reach.
func (p *partition) logEnd() int64 { return max(p.end, p.offset, p.metadata.Until) }

// rowsFrom is the condition on the partition's rows from an offset on.
func (p *partition) rowsFrom(offset int64) string {
	return fmt.Sprintf("toInt32(%s) = %d AND toInt64(%s) >= %d", partitionColumn, p.fence.Partition, offsetColumn, offset)
}

// token is the same for whoever sends the intended range.
func (p *partition) token() string {
	return fmt.Sprintf("%s %s %d %d %d-%d", p.fence.App, p.fence.TopicID, p.fence.Partition, p.metadata.Since, p.offset, p.metadata.Until)
}
