package streams

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka/acl"
)

// fenceDeparted aborts the transactions that instances left open when they
// dropped out of the group. Until those end, nobody can read past them, nor take
// their tasks over, and the broker may take twice the timeout to end them. This
// only saves time, so a failure is not tried again.
func (in *instance) fenceDeparted(before, now []string) {
	var departed []string
	for _, peer := range before {
		if len(now) > 0 && !slices.Contains(now, peer) {
			departed = append(departed, in.transactionalID(peer))
		}
	}
	if len(departed) == 0 {
		return
	}
	in.background.Go(func() {
		ctx, cancel := context.WithTimeout(in.alive, 5*time.Second)
		defer cancel()
		// An instance that is just starting again has none open, and keeps its producer.
		transactions, err := in.admin.DescribeTransactions(ctx, departed...)
		for id, transaction := range transactions {
			if transaction.State != "Ongoing" {
				continue
			}
			in.log.Info("aborting the transaction of an instance that has dropped out", "id", id)
			request := kmsg.NewPtrInitProducerIDRequest()
			request.TransactionalID, request.TransactionTimeoutMillis = &id, transaction.TimeoutMillis
			response, failure := request.RequestWith(ctx, in.client)
			if failure == nil {
				failure = kerr.ErrorForCode(response.ErrorCode)
			}
			err = cmp.Or(err, failure)
		}
		if acl.Refused(err) {
			in.log.Warn("a departed instance's tasks must wait for any transaction that it left open to time out", "cause", in.config.explainRefusal(err))
		} else if err != nil {
			in.log.Debug("left a departed instance's transaction to time out", "cause", err)
		}
	})
}
