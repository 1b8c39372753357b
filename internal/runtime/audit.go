package runtime

import (
	"context"
	"time"

	"github.com/weirstreams/weir/internal/kafka/retry"
)

const auditEvery = 5 * time.Second

// keepAuditing checks the topics and their settings for as long as the instance runs.
func keepAuditing(s *services) {
	ticks := time.NewTicker(auditEvery)
	defer ticks.Stop()
	for {
		select {
		case <-s.alive.Done():
			return
		case <-ticks.C:
		}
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
