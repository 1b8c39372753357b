package faults

import (
	"context"
	"errors"
	"fmt"
)

func (k kind) killsBroker() bool {
	return k == killLeader || k == killGroupCoordinator || k == killTransactionCoordinator
}

// killBroker does not wait for the node to come back, so the next faults land
// while it recovers.
func (t *trial) killBroker(ctx context.Context, f fault, held *catch) (string, error) {
	var node int32
	err := await(ctx, "the node to kill is known", func(ctx context.Context) (_ bool, err error) {
		node, err = t.findNode(ctx, f, held)
		return node >= 0, err
	})
	if err == nil {
		err = t.cluster.kill(int(node))
	}
	held.release()
	if err == nil && f.long {
		err = t.awaitProgress(ctx)
	}
	return fmt.Sprint("node ", node), errors.Join(err, t.cluster.revive())
}

func (t *trial) findNode(ctx context.Context, f fault, held *catch) (int32, error) {
	admin := t.cluster.admin
	switch f.kind {
	case killGroupCoordinator:
		found := admin.FindGroupCoordinators(ctx, t.appID())[t.appID()]
		return found.NodeID, found.Err
	case killTransactionCoordinator:
		found := admin.FindTxnCoordinators(ctx, held.transactionalID)[held.transactionalID]
		return found.NodeID, found.Err
	}
	topic := t.input.job.Inputs()[0]
	topics, err := admin.ListTopics(ctx, topic)
	return topics[topic].Partitions[int32(f.choice%partitions)].Leader, errors.Join(err, topics.Error())
}
