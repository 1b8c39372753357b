package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

// A Fingerprint identifies the last record that a local copy took from a partition. A
// cluster that is restored from a backup keeps its ids, and gives the lost offsets to
// other records, so an offset alone does not show that a copy is of this log.
type Fingerprint struct {
	Offset   int64 `json:"offset"`
	Time     int64 `json:"time"`
	Producer int64 `json:"producer"`
	Epoch    int16 `json:"epoch"`
}

// FingerprintOf takes a record that was fetched, or one that the broker has acknowledged.
func FingerprintOf(r *kgo.Record) Fingerprint {
	return Fingerprint{r.Offset, r.Timestamp.UnixMilli(), r.ProducerID, r.ProducerEpoch}
}

// matches takes the first record that the log has at the offset or after it.
func (f Fingerprint) matches(r *kgo.Record) bool {
	const brokersTime = 1 // which the producer does not learn
	found := FingerprintOf(r)
	switch {
	case found.Producer != f.Producer:
		return false
	case found.Offset == f.Offset:
		return found.Epoch == f.Epoch && (found.Time == f.Time || r.Attrs.TimestampType() == brokersTime && f.Producer >= 0)
	}
	// Compaction has removed the record. Its transaction's marker stays as long as a
	// tombstone would, and may have the next epoch.
	return r.Attrs.IsControl() && found.Offset == f.Offset+1 && (found.Epoch == f.Epoch || found.Epoch == f.Epoch+1)
}

// Fingerprints are those of one topic, by partition.
type Fingerprints map[int32]Fingerprint

// ParseFingerprints is the inverse of String. It makes none of any other text.
func ParseFingerprints(text string) Fingerprints {
	all := Fingerprints{}
	if json.Unmarshal([]byte(text), &all) != nil || all == nil {
		return Fingerprints{}
	}
	return all
}

func (all Fingerprints) String() string {
	text, _ := json.Marshal(all) // integers always encode
	return string(text)
}

// In reports whether a topic still has the records. It says no where it cannot tell.
func (all Fingerprints) In(ctx context.Context, client *kgo.Client, topic string) (bool, error) {
	described, err := DescribeTopic(ctx, client, topic)
	found := true
	for partition, f := range all {
		if found && err == nil {
			found, err = f.in(ctx, client, Fetch{Topic: described, Partition: partition, From: f.Offset})
		}
	}
	if err != nil {
		return false, retry.Kafka(fmt.Errorf("cannot compare a local store with topic %q: %w", topic, acl.Denied(err, acl.Topic(topic, acl.Read))))
	}
	return found, nil
}

func (f Fingerprint) in(ctx context.Context, client *kgo.Client, g Fetch) (bool, error) {
	for {
		fetched, err := g.Do(ctx, client)
		switch {
		case len(fetched.Records) > 0:
			return f.matches(fetched.Records[0]), nil
		case errors.Is(err, kerr.OffsetOutOfRange):
			return false, nil
		case err != nil || fetched.Next <= g.From:
			return false, err
		}
		g.From = fetched.Next // past a batch that compaction has emptied
	}
}
