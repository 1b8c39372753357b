package admin

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/task"
)

const (
	// enoughKeys is how many keys must fit a partitioner before chance is ruled out.
	// On two partitions, that many fit one of three by chance once in 350,000 times.
	enoughKeys = 20

	// mostSchemas is more than the key of any topic has, so bytes that vary more are no schema ids.
	mostSchemas = 16
)

// partitioners are the known ones, with the clients whose default each is.
var partitioners = []struct {
	task.Partitioner
	clients string
}{{task.Murmur2, "Java"}, {task.CRC32, "librdkafka"}, {task.FNV1a, "sarama, goka"}}

type placedKey struct {
	bytes     string
	partition int32
}

// A keySample is some distinct keys of a topic, and their partitions.
type keySample struct {
	topic      string
	partitions int32
	keys       []placedKey
}

// fits names the partitioners that would place every key where it is.
func (s keySample) fits() (names []string) {
	for _, p := range partitioners {
		if !slices.ContainsFunc(s.keys, func(k placedKey) bool { return p.Place([]byte(k.bytes), s.partitions) != k.partition }) {
			names = append(names, p.Name+" ("+p.clients+")")
		}
	}
	return names
}

func (s keySample) placement() string {
	if fits := s.fits(); len(fits) > 0 {
		return strings.Join(fits, " or ")
	}
	return "no one known partitioner"
}

// placedAlike compares two topics with one partition count, and says whether the samples prove the answer.
func placedAlike(a, b keySample) (alike, proven bool) {
	fitsA, fitsB := a.fits(), b.fits()
	if slices.ContainsFunc(fitsA, func(name string) bool { return slices.Contains(fitsB, name) }) {
		return true, true
	}
	if len(fitsA) > 0 && len(a.keys) >= enoughKeys || len(fitsB) > 0 && len(b.keys) >= enoughKeys {
		return false, true
	}
	// Of a partitioner of the user's own, only keys that are in both topics tell anything.
	homes := map[string][]int32{}
	for _, key := range a.keys {
		homes[key.bytes] = append(homes[key.bytes], key.partition)
	}
	shared := 0
	for _, key := range b.keys {
		if home, ok := homes[key.bytes]; ok {
			if len(home) > 1 || home[0] != key.partition {
				return false, true
			}
			shared++
		}
	}
	return true, shared >= enoughKeys
}

// schemaIDs returns the ids in the keys' registry framing, or nil if they have none.
func (s keySample) schemaIDs() (ids []uint32) {
	numbers, avro := true, true
	for _, key := range s.keys {
		k := []byte(key.bytes)
		if len(k) < 6 || k[0] != 0 {
			return nil
		}
		id := binary.BigEndian.Uint32(k[1:])
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
		if id == 0 || len(ids) > mostSchemas {
			return nil
		}
		// A big-endian long also starts with a zero. Three bytes of Avro are a number or two letters.
		numbers = numbers && len(k) == 8
		avro = avro && numbers && (k[5] == 4 || k[5] >= 0x80 && k[6] >= 0x80) && k[7] < 0x80
	}
	if numbers && !avro {
		return nil
	}
	slices.Sort(ids)
	return ids
}

const (
	sampledPartitions = 32
	sampledRecords    = 200 // at each end of a partition
)

// A sampler fetches records within the bounds of one app's audit.
type sampler struct {
	conn       *conn
	maxBytes   int64
	maxTime    time.Duration
	spentBytes int64
	spentTime  time.Duration
}

func firstFew(partitions []int32) []int32 {
	return partitions[:min(len(partitions), sampledPartitions)]
}

func (s *sampler) fetch(ctx context.Context, topic string, partition int32, offset int64) ([]*kgo.Record, error) {
	if s.spentBytes >= s.maxBytes {
		return nil, fmt.Errorf("sampling has reached its limit of %s; raise it", count(s.maxBytes, "byte"))
	}
	ctx, cancel := context.WithTimeout(ctx, s.maxTime-s.spentTime)
	defer cancel()
	began := time.Now()
	records, size, err := s.conn.fetch(ctx, topic, partition, offset)
	s.spentBytes, s.spentTime = s.spentBytes+int64(size), s.spentTime+time.Since(began)
	switch {
	case errors.Is(err, kerr.OffsetOutOfRange): // purged just now
		return nil, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("sampling has reached its limit of %v; raise it", s.maxTime)
	}
	return records, err
}

// sampleKeys reads the newest records of a topic's partitions, and of a compacted topic
// the oldest too, as those are rows that still hold.
func sampleKeys(ctx context.Context, a *audit, topic string) (keySample, error) {
	sample := keySample{topic: topic, partitions: int32(a.partitions(topic))}
	starts, err := a.list(ctx, kafka.LogStart, topic)
	if err != nil {
		return sample, err
	}
	ends, err := a.list(ctx, kafka.HighWatermark, topic)
	if err != nil {
		return sample, err
	}
	s, err := a.readSettings(ctx, topic)
	if err != nil {
		a.app.assume("Only the newest records of topic %q matter; whether it is compacted is not known, as %v.", topic, err)
	}
	seen := map[placedKey]bool{}
	for _, partition := range firstFew(sortedKeys(ends)) {
		from := []int64{max(starts[partition], ends[partition]-sampledRecords)}
		if s.Compacts() && from[0] > starts[partition] {
			from = append(from, starts[partition])
		}
		for _, offset := range from {
			if offset >= ends[partition] {
				continue
			}
			records, err := a.sampler.fetch(ctx, topic, partition, offset)
			if err != nil {
				return sample, err
			}
			for _, record := range records[:min(len(records), sampledRecords)] {
				if key := (placedKey{string(record.Key), partition}); record.Key != nil && !record.Attrs.IsControl() && !seen[key] {
					seen[key], sample.keys = true, append(sample.keys, key)
				}
			}
		}
	}
	return sample, nil
}
