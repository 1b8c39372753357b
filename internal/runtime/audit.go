package runtime

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

const auditEvery = 5 * time.Second

// keepAuditing checks the topics and their settings for as long as the instance runs.
func keepAuditing(s *services) {
	for retry.Sleep(s.alive, auditEvery) == nil {
		err, unpurged := audit(s), *s.purger.failure.Load()
		if s.alive.Err() != nil {
			return
		}
		s.health.waiting("Kafka", err)
		switch {
		case retry.Transient(err):
			s.Log.Warn("waiting", "for", "Kafka", "cause", err)
		case err != nil:
			s.fail(err)
		case unpurged != nil:
			s.Log.Warn("could not purge the repartition topics; trying again", "cause", s.explainRefusal(unpurged))
		}
	}
}

func audit(s *services) error {
	ctx, cancel := context.WithTimeout(s.alive, requestTimeout)
	defer cancel()
	if err := s.db.Err(); err != nil {
		return err
	}
	if err := s.topics.Audit(ctx); err != nil {
		return err
	}
	return s.checkpoints.readIfDue(ctx)
}

// A checkpointReader reads the meta topic, which has the checkpoints of all the tasks.
type checkpointReader struct {
	*env
	meta meta.Reader
	next atomic.Int64 // how far it has read
}

func newCheckpointReader(e *env) *checkpointReader {
	return &checkpointReader{env: e, meta: meta.Reader{Topic: meta.Topic(e.AppID), Client: e.client, Options: e.Options()}}
}

// read also writes a snapshot of them if one is due, and compares the key headers that
// every instance has seen.
func (r *checkpointReader) read(ctx context.Context) (meta.Contents, error) {
	contents, err := r.meta.Read(ctx)
	if err != nil {
		return contents, err
	}
	r.next.Store(contents.Next)
	r.topics.Snapshot(ctx, contents)
	for id := range r.layout.Tasks() {
		if err := r.keyHeaders.Agree(id.Sub, contents.Checkpoints[meta.TaskKey(id.Sub, id.Partition)].KeyHeaders); err != nil {
			return contents, err
		}
	}
	return contents, nil
}

// readIfDue reads for a snapshot, or because the other side of a join may have shown its
// keys to another instance only.
func (r *checkpointReader) readIfDue(ctx context.Context) error {
	end, err := r.meta.End(ctx)
	if err == nil && (end-r.next.Load() >= meta.SnapshotEvery || slices.ContainsFunc(r.Plan.CopartitionGroups(), r.keyHeaders.Partial)) {
		_, err = r.read(ctx)
	}
	return err
}
