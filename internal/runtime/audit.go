package runtime

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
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
			s.interrupt(err)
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
	meta   meta.Reader
	next   atomic.Int64 // how far it has read
	agreed atomic.Int64 // how many times the placements had been narrowed when it last found all of that committed
}

func newCheckpointReader(e *env) *checkpointReader {
	return &checkpointReader{env: e, meta: meta.Reader{Topic: meta.Topic(e.AppID), Client: e.client, Options: e.Options()}}
}

// read also writes a snapshot of them if one is due, and compares where every instance has seen keys placed.
func (r *checkpointReader) read(ctx context.Context) (meta.Contents, *task.Checkpoints, error) {
	narrowed := r.placements.Narrowed()
	contents, err := r.meta.Read(ctx)
	if err == nil {
		err = r.checkVersion(contents.Manifest)
	}
	if err != nil {
		return contents, nil, err
	}
	r.next.Store(contents.Next)
	r.topics.Snapshot(ctx, contents)
	checkpoints, committed := task.IndexCheckpoints(contents.Checkpoints), &task.Placements{}
	if err = r.Plan.CheckPlacements(committed, checkpoints.Placed); err == nil {
		err = r.Plan.CheckPlacements(&r.placements, checkpoints.Placed)
	}
	if err == nil && committed.Equal(&r.placements) {
		r.agreed.Store(narrowed)
	}
	return contents, checkpoints, err
}

// readIfDue reads for a snapshot, or because another instance may have seen keys placed otherwise
// than this one has. Of two such instances, the one whose keys are committed last then sees both.
func (r *checkpointReader) readIfDue(ctx context.Context) error {
	end, err := r.meta.End(ctx)
	if err == nil && (end-r.next.Load() >= meta.SnapshotEvery || end > r.next.Load() && r.agreed.Load() != r.placements.Narrowed()) {
		_, _, err = r.read(ctx)
	}
	return err
}
