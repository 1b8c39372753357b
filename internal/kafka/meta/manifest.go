package meta

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// A Manifest records what an app's stored data was built from, by any release.
//
// Kafka cannot compare and set, so instances that start together may each write
// the next revision. The first in the log counts, and its rivals never do.
type Manifest struct {
	Revision int    `json:"revision"`
	ID       string `json:"id"` // random, to tell rivals apart

	plan.Manifest

	Topics map[string]TopicRecord `json:"topics"`
	Graces task.Graces            `json:"graces,omitempty"`
	Pins   plan.Pins              `json:"pins,omitempty"`

	// Watermarks says that a release which needs them has started, and found none running that lacks them.
	Watermarks bool `json:"watermarks,omitempty"`

	DeadLetters DeadLetters           `json:"deadLetters,omitzero"`
	Inherited   task.InheritedLetters `json:"inherited,omitzero"`

	// Predecessor is the generation that this one has taken over from, until its topics are deleted.
	Predecessor int `json:"predecessor,omitempty"`
}

// needsSecondFormat reports whether a release that knows only the first would go wrong under the manifest.
func (m *Manifest) needsSecondFormat() bool {
	return m.Version > 0 || m.Building != nil || slices.ContainsFunc(slices.Collect(maps.Values(m.Topics)), func(r TopicRecord) bool { return r.Starts != nil })
}

// Revise replaces what the plan goes by, and forgets the topics that are left over.
func (m *Manifest) Revise(to plan.Manifest) {
	m.Manifest, m.Topics = to, maps.Collect(maps.All(m.Topics))
	maps.DeleteFunc(m.Topics, func(topic string, _ TopicRecord) bool { return slices.Contains(to.Leftovers, topic) })
}

// InternalTopics lists all that an app with this manifest may have made for its steps, in any version.
func (m *Manifest) InternalTopics(appID string) []string {
	repartitions, changelogs := m.StepTopics(appID)
	topics := slices.Concat(repartitions, changelogs, m.Leftovers)
	for topic, record := range m.Topics {
		if record.Claimed {
			topics = append(topics, topic)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(topics)))
}

// A TopicRecord identifies a topic, so that one made again is not taken for it.
type TopicRecord struct {
	ID         string `json:"id"`
	Partitions int32  `json:"partitions"`

	// Claimed says that a step's topic is known to be no other app's.
	Claimed bool `json:"claimed,omitempty"`

	// FirstOffsets are where the app's rows begin in a table's output, by partition.
	FirstOffsets map[int32]int64 `json:"firsts,omitempty"`
	// Earliest is where an input's log started when the app first read it, if not at 0. Starts are
	// where the app began, if it was told to begin elsewhere.
	Earliest map[int32]int64 `json:"earliest,omitempty"`
	Starts   map[int32]int64 `json:"starts,omitempty"`
}

// Is reports whether a topic with an id can be the recorded one.
func (r TopicRecord) Is(id kadm.TopicID) bool {
	recorded, _ := hex.DecodeString(r.ID) // anything else matches no id
	return kafka.SameID(base64.StdEncoding.EncodeToString(recorded), id.String())
}

// Seen returns the record of a topic that now has an id and a number of partitions.
func (r TopicRecord) Seen(id [16]byte, partitions int32) TopicRecord {
	if id != [16]byte{} || r.ID == "" {
		r.ID = hex.EncodeToString(id[:])
	}
	r.Partitions = partitions
	return r
}

// Record returns the manifest as a record for the meta topic. Its key is its own,
// as under a shared one compaction would keep the last rival and not the first.
func (m *Manifest) Record(topic string) *kgo.Record {
	return entry{Manifest: m}.record(topic, fmt.Sprintf("manifest/%d/%s", m.Revision, m.ID))
}
