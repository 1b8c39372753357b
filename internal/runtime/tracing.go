package runtime

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/task"
)

// seesRecords reports whether a client has a hook that is shown each record before it
// is sent. One that traces takes the parent span from the record's context.
func seesRecords(client *kgo.Client) bool {
	hooks, _ := client.OptValue(kgo.WithHooks).([]kgo.Hook)
	return slices.ContainsFunc(hooks, func(hook kgo.Hook) bool {
		_, ok := hook.(kgo.HookProduceRecordBuffered)
		return ok
	})
}

// untracer is the last hook. It takes a tracer's headers off the records of internal
// topics, which weir fills up to the topic's limit.
type untracer struct{ internal func(topic string) bool }

func (u untracer) OnProduceRecordBuffered(r *kgo.Record) {
	if len(r.Headers) > 0 && u.internal(r.Topic) {
		r.Headers = slices.DeleteFunc(r.Headers, func(h kgo.RecordHeader) bool { return task.IsTrace(task.Header(h)) })
	}
}
