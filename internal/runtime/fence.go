package runtime

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka/acl"
)

// fence aborts the open transactions of instances that have left the group, which the
// broker may take twice their timeout to do.
func fence(e *env, instances []string) {
	var ids []string
	for _, instance := range instances {
		ids = append(ids, e.transactionalID(instance))
	}
	ctx, cancel := context.WithTimeout(e.alive, requestTimeout)
	defer cancel()
	// An instance that is just starting again has none open, and keeps its producer.
	transactions, err := e.admin.DescribeTransactions(ctx, ids...)
	for id, transaction := range transactions {
		if transaction.State != "Ongoing" {
			continue
		}
		e.Log.Info("aborting the transaction of an instance that has dropped out", "id", id)
		request := kmsg.NewPtrInitProducerIDRequest()
		request.TransactionalID, request.TransactionTimeoutMillis = &id, transaction.TimeoutMillis
		response, failure := request.RequestWith(ctx, e.client)
		if failure == nil {
			failure = kerr.ErrorForCode(response.ErrorCode)
		}
		err = cmp.Or(err, failure)
	}
	if acl.Refused(err) {
		e.Log.Warn("a departed instance's tasks must wait for any transaction that it left open to time out", "cause", e.explainRefusal(err))
	} else if err != nil {
		e.Log.Debug("left a departed instance's transaction to time out", "cause", err)
	}
}
