package meta

import (
	"context"
	"encoding/hex"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// replayKey is that of every request for a replay, so the last one counts.
const replayKey = "replay/request"

// DeadLetters says where the release that started last sends its dead letters, and under which name.
type DeadLetters struct {
	Topic string `json:"topic"`
	App   string `json:"app"`
}

// DeadLettersOf returns the zero value if a plan's policy has none.
func DeadLettersOf(p *plan.Plan) DeadLetters {
	policy := p.Subs[0].Policy
	if policy.Topic == "" {
		return DeadLetters{}
	}
	return DeadLetters{policy.Topic, policy.App}
}

// Incarnation returns that of a task.LetterOwner, given the id of the app's meta topic, which a reset deletes.
func Incarnation(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return hex.EncodeToString(id[:])
}

// ReplayRecord returns a request as a record for the meta topic.
func ReplayRecord(topic string, request *task.ReplayRequest) *kgo.Record {
	return entry{Replay: request}.record(topic, replayKey)
}

// A ReplayFollower finds the latest request for a replay, and reads little more than
// what is new each time. Requests are written outside transactions, so its Reader need wait for none.
type ReplayFollower struct {
	Reader
	next    int64
	request *task.ReplayRequest
}

// Latest returns nil if there has been no request.
func (f *ReplayFollower) Latest(ctx context.Context) (*task.ReplayRequest, error) {
	end, err := f.End(ctx)
	if err != nil || end == f.next {
		return f.request, err
	}
	if end < f.next || end-f.next > 2*SnapshotEvery {
		contents, err := f.Read(ctx)
		if err == nil {
			f.next, f.request = contents.Next, contents.Replay
		}
		return f.request, err
	}
	err = f.readUpTo(ctx, end)
	return f.request, err
}

func (f *ReplayFollower) readUpTo(ctx context.Context, end int64) error {
	topic, err := kafka.DescribeTopic(ctx, f.Client, f.Topic)
	if err != nil {
		return err
	}
	request, next := f.request, f.next // one in the middle may have been cancelled
	for next < end {
		fetched, err := kafka.Fetch{Topic: topic, From: next}.Do(ctx, f.Client)
		if err != nil || fetched.Next <= next {
			return err
		}
		for _, record := range fetched.Records {
			if string(record.Key) != replayKey {
				continue
			}
			e, err := decode(record)
			if err != nil {
				return err
			}
			request = e.Replay
		}
		next = fetched.Next
	}
	f.request, f.next = request, next
	return nil
}
