package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

const checkpointFormat = 2

func checkpointTopic(appID string) string { return appID + "-checkpoint" }

// The keys in that topic. The last two are followed by a table's name.
const (
	checkpointKey = "checkpoint"
	endedKey      = "ended"   // written when a session ends, outside any transaction, with its owner as its value
	shapeKey      = "shape/"  // written with the first checkpoint that has the shape
	requestKey    = "reload/" // written by anyone who asks for a reload, with a new id as its value
)

// records returns what a Kafka transaction ends with.
func (c *checkpoint) records(appID string) ([]kgo.Record, error) {
	var records []kgo.Record
	for name, table := range c.Tables {
		if table.shape == table.stored {
			continue
		}
		text, err := json.Marshal(table.shape)
		if err != nil {
			return nil, err
		}
		table.stored = table.shape // a session does not outlive a commit that fails
		records = append(records, kgo.Record{Topic: checkpointTopic(appID), Key: []byte(shapeKey + name), Value: text})
	}
	text, err := json.Marshal(c)
	return append(records, kgo.Record{Topic: checkpointTopic(appID), Key: []byte(checkpointKey), Value: text}), err
}

// readCheckpoint returns the last that was committed, or one of format 0. Only one
// who has fenced the source need not wait for the end of its open transaction.
func readCheckpoint(ctx context.Context, l *link.Link, client *kgo.Client, upTo kafka.Bound) (*checkpoint, error) {
	return new(checkpointReader).read(ctx, l, client, upTo)
}

// A checkpointReader goes on from where it last stopped, as a start reads both before and after it fences.
type checkpointReader struct {
	latest  map[string][]byte // by key
	end     int64
	topicID string
}

func (cr *checkpointReader) read(ctx context.Context, l *link.Link, client *kgo.Client, upTo kafka.Bound) (*checkpoint, error) {
	topic := checkpointTopic(l.AppID)
	found, err := kafka.DescribeTopic(ctx, client, topic)
	if errors.Is(err, kafka.ErrNoTopic) && upTo == kafka.LastStable {
		return decodeCheckpoint(topic, nil)
	} else if err != nil {
		return nil, acl.Denied(err, acl.Topic(topic, acl.Read))
	}
	start, end, err := kafka.ListExtent(ctx, client, topic, upTo)
	if err != nil {
		return nil, err
	}
	if cr.topicID != found.ID.String() || end[0] < cr.end {
		*cr = checkpointReader{latest: map[string][]byte{}, topicID: found.ID.String()}
	}
	latest := cr.latest
	err = kafka.ReadRange(ctx, l.Options(), kafka.PartitionRange(topic, 0, max(start[0], cr.end), end[0]), func(records []*kgo.Record) error {
		for _, r := range records {
			key := string(r.Key)
			if key != checkpointKey && key != endedKey && !strings.HasPrefix(key, shapeKey) && !strings.HasPrefix(key, requestKey) {
				return notCheckpoints(topic)
			}
			latest[key] = append(latest[key][:0], r.Value...)
			if key == checkpointKey {
				delete(latest, endedKey)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	c, err := decodeCheckpoint(topic, latest)
	if err != nil {
		return nil, err
	}
	cr.end = end[0]
	c.end, c.ended = end[0], string(latest[endedKey]) == c.Owner
	return c, nil
}

// noteEnd tells those who describe a source that its session has ended. It is no checkpoint, as a session that
// has failed cannot commit one. If it does not arrive, they go by the last checkpoint's age.
func noteEnd(client *kgo.Client, appID, owner string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	client.Produce(ctx, &kgo.Record{Topic: checkpointTopic(appID), Key: []byte(endedKey), Value: []byte(owner)}, nil)
	_ = client.Flush(ctx) // unlike ProduceSync, it gives up on a record that is on its way
}

func notCheckpoints(topic string) error {
	return fmt.Errorf("topic %q has a record that is not a source's checkpoint; if the topic has another use, choose a new AppID", topic)
}

// decodeCheckpoint takes the last value of each key. It migrates format 1, but leaves its number.
func decodeCheckpoint(topic string, latest map[string][]byte) (*checkpoint, error) {
	c := &checkpoint{Parked: map[string]string{}, requests: map[string]string{}}
	text, found := latest[checkpointKey]
	if !found {
		c.Tables = map[string]*progress{}
		return c, nil
	}
	err := json.Unmarshal(text, c)
	whole := err == nil && c.Format >= 1 && c.Tables != nil && c.Parked != nil
	for name, table := range c.Tables {
		whole = whole && table != nil && table.Partitions > 0
		if text, found := latest[shapeKey+name]; whole && found {
			whole = json.Unmarshal(text, &table.shape) == nil
			table.stored = table.shape
		}
		c.requests[name] = string(latest[requestKey+name])
	}
	switch {
	case c.Format > checkpointFormat:
		return nil, fmt.Errorf("the checkpoint in topic %q has format %d, and this release knows formats up to %d; run a newer release", topic, c.Format, checkpointFormat)
	case !whole:
		return nil, notCheckpoints(topic)
	case c.Format == 1:
		return c, c.migrate(text)
	}
	return c, nil
}

// migrate completes a checkpoint of format 1. That has no shapes, so each table is reloaded
// once its backlog is delivered; and a table that it had given up on has no backlog.
func (c *checkpoint) migrate(text []byte) error {
	var old struct {
		Tables map[string]struct {
			Spoiled string `json:"spoiled"`
		} `json:"tables"`
	}
	err := json.Unmarshal(text, &old)
	c.Last = commit{LSN: c.LSN}
	for name, table := range c.Tables {
		if why, _, _ := strings.Cut(old.Tables[name].Spoiled, ";"); why != "" {
			table.Reload = &reload{Why: why}
		}
	}
	return err
}

// watchRequests hands on each request for a reload, from an offset on, until ctx ends.
func watchRequests(ctx context.Context, l *link.Link, from int64, take func(table, id string) error) error {
	reader, err := kafka.NewReader(l.Options(kgo.FetchMaxWait(kafka.LongFetchWait)), kafka.Offsets{checkpointTopic(l.AppID): {0: from}}, nil)
	if err != nil {
		return err
	}
	defer reader.Close()
	// Nearly all records are the source's own checkpoints, which the pause gathers into few fetches.
	for retry.Sleep(ctx, kafka.FetchWait) == nil {
		for _, b := range reader.Poll(ctx) {
			for _, r := range b.Records {
				if table, asks := strings.CutPrefix(string(r.Key), requestKey); asks && err == nil {
					err = take(table, string(r.Value))
				}
			}
			if err == nil && !retry.Transient(b.Err) {
				err = retry.Later(b.Err) // the next session's start names the cause
			}
			if err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}
