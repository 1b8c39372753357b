package meta

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/engine"
)

// A Manifest records what an app's stored data was built from, by any release.
//
// Kafka cannot compare and set, so instances that start together may each write
// the next revision. The first in the log counts, and its rivals never do.
type Manifest struct {
	Revision int    `json:"revision"`
	ID       string `json:"id"` // random, to tell rivals apart

	Definitions []engine.Definition    `json:"definitions"`
	Inputs      []string               `json:"inputs"` // every topic of the user's that it has ever read
	Topics      map[string]TopicRecord `json:"topics"`
}

// A TopicRecord identifies a topic, so that one made again is not taken for it.
type TopicRecord struct {
	ID         string `json:"id"`
	Partitions int32  `json:"partitions"`
}

// Record returns the manifest as a record for the meta topic. Its key is its own,
// as under a shared one compaction would keep the last rival and not the first.
func (m *Manifest) Record(topic string) *kgo.Record {
	return entry{Manifest: m}.record(topic, fmt.Sprintf("manifest/%d/%s", m.Revision, m.ID))
}
