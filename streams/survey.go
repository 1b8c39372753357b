package streams

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/topics"
	"github.com/weirstreams/weir/internal/task"
)

// A survey is what Kafka says about where tasks stand, asked once for all those
// that start together.
type survey struct {
	starting []taskID // the tasks that are to run
	done     chan struct{}
	err      error

	meta   meta.Contents
	group  kadm.OffsetResponses
	starts kadm.ListedOffsets // of the inputs
	stable kadm.ListedOffsets // of the inputs: how far committed records can be read
	ends   kadm.ListedOffsets // of the inputs and the changelogs, open transactions included

	outputHeaders map[*task.Sub]map[string][]byte // of all its tasks together
}

func (in *instance) startSurvey(starting []taskID) *survey {
	s := &survey{starting: starting, done: make(chan struct{})}
	in.background.Go(func() {
		defer close(s.done)
		s.err = in.persist(in.alive, "the tasks' checkpoints", func(ctx context.Context) error { return s.take(ctx, in) })
	})
	return s
}

func (s *survey) wait(ctx context.Context) error {
	select {
	case <-s.done:
		return s.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *survey) take(ctx context.Context, in *instance) (err error) {
	if err := in.topics.Audit(ctx); err != nil {
		return err
	}
	inputs := in.inputTopics()
	// The order matters. No purge that the starts show can be ahead of checkpoints
	// read after them. And once those are read the last owners' transactions have
	// ended, so the ends include all that they committed.
	if s.starts, err = topics.Offsets(in.admin.ListStartOffsets(ctx, inputs...)); err != nil {
		return err
	}
	if s.meta, err = in.readCheckpoints(ctx); err != nil {
		return err
	}
	in.topics.Adopt(s.meta)
	s.gatherOutputHeaders(in)
	if err := s.fetchGroupOffsets(ctx, in); err != nil {
		return classify(fmt.Errorf("cannot fetch the offsets of group %q: %w", in.config.AppID, err))
	}
	if s.stable, err = topics.Offsets(in.admin.ListCommittedOffsets(ctx, inputs...)); err != nil {
		return err
	}
	s.ends, err = topics.Offsets(in.admin.ListEndOffsets(ctx, append(inputs, in.changelogs()...)...))
	return err
}

func (s *survey) gatherOutputHeaders(in *instance) {
	s.outputHeaders = map[*task.Sub]map[string][]byte{}
	for _, sub := range in.plan.Subs {
		s.outputHeaders[sub] = map[string][]byte{}
		for partition := range sub.Tasks(in.topics.Partitions) {
			maps.Copy(s.outputHeaders[sub], s.meta.Checkpoints[taskID{sub, partition}.key()].OutputHeaders)
		}
	}
}

// fetchGroupOffsets minds only the starting tasks' partitions. Of those that other
// instances are busy with, one or another is nearly always in a transaction.
func (s *survey) fetchGroupOffsets(ctx context.Context, in *instance) (err error) {
	s.group, err = in.admin.FetchOffsets(kadm.RequireStable(ctx), in.config.AppID)
	for _, id := range s.starting {
		for _, input := range id.sub.Inputs {
			err = cmp.Or(err, s.group[input.Topic][id.partition].Err)
		}
	}
	return err
}

// readCheckpoints also writes a snapshot of them if one is due, and compares the key
// headers that every instance has seen.
func (in *instance) readCheckpoints(ctx context.Context) (meta.Contents, error) {
	contents, err := in.meta.Read(ctx)
	if err == nil {
		in.metaRead.Store(contents.Next)
		in.topics.Snapshot(ctx, contents)
	}
	for _, sub := range in.plan.Subs {
		for partition := int32(0); err == nil && partition < sub.Tasks(in.topics.Partitions); partition++ {
			err = in.keyHeaders.Agree(sub, contents.Checkpoints[taskID{sub, partition}.key()].KeyHeaders)
		}
	}
	return contents, err
}
