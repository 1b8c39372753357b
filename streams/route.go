package streams

import (
	"context"

	"github.com/weirstreams/weir/internal/task"
)

// route returns what is known of a topic that a record has chosen.
func (in *instance) route(topic string) (task.Destination, bool) {
	known, _ := in.routes.Load(topic)
	to, ok := known.(task.Destination)
	return to, ok
}

// describe is the engine's Describe. Others get the worker meanwhile.
func (t *activeTask) describe(topic string) (task.Destination, error) {
	in := t.in
	to, ok := in.route(topic)
	if ok {
		return to, nil
	}
	t.leaveWorker()
	defer t.takeWorker()
	err := in.persist(t.ctx, "the description of a topic", func(ctx context.Context) (err error) {
		to, err = in.topics.Destination(ctx, topic)
		return err
	})
	if err == nil {
		to.Limit = min(to.Limit, int(in.largestRequest())-requestOverhead) // the producer is made already
		in.routes.Store(topic, to)
	}
	return to, err
}
