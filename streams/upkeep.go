package streams

import (
	"context"
	"slices"
	"time"

	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

const (
	purgeEvery = time.Second
	auditEvery = 5 * time.Second
)

// upkeep purges and audits the topics for as long as the instance runs.
func (in *instance) upkeep() {
	purges, audits := time.NewTicker(purgeEvery), time.NewTicker(auditEvery)
	defer purges.Stop()
	defer audits.Stop()
	var unpurged error
	for {
		select {
		case <-in.alive.Done():
			return
		case <-purges.C:
			ctx, cancel := context.WithTimeout(in.alive, auditEvery)
			unpurged = in.purger.purge(ctx, in.admin)
			cancel()
		case <-audits.C:
			err := in.audit()
			if in.alive.Err() != nil {
				return
			}
			in.health.waiting("Kafka", err)
			switch {
			case retry.Transient(err):
				in.log.Warn("waiting", "for", "Kafka", "cause", err)
			case err != nil:
				in.fail(err)
			case unpurged != nil:
				in.log.Warn("could not purge the repartition topics; trying again", "cause", in.config.explainRefusal(unpurged))
			}
		}
	}
}

func (in *instance) audit() error {
	ctx, cancel := context.WithTimeout(in.alive, auditEvery)
	defer cancel()
	if err := in.db.Err(); err != nil {
		return err
	}
	if err := in.topics.Audit(ctx); err != nil {
		return err
	}
	end, err := in.meta.End(ctx)
	if err != nil {
		return err
	}
	// The other side of a join may have shown its keys to another instance only.
	if end-in.metaRead.Load() >= meta.SnapshotEvery || slices.ContainsFunc(in.plan.Zones(), in.keyHeaders.Partial) {
		_, err = in.readCheckpoints(ctx)
	}
	return err
}
