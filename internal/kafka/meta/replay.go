package meta

import (
	"encoding/hex"

	"github.com/twmb/franz-go/pkg/kgo"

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
