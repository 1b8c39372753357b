package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

const (
	// notableAge is past the timeout of any transaction of weir's or Kafka Streams', by default.
	notableAge = 20 * time.Second

	// recheckAfter is the time that a transaction in doubt has to end in.
	recheckAfter = 2 * time.Second

	stalled = "Readers of committed records see nothing after it, the log is not compacted past it, and retention can delete what waits behind it."
)

// An openTransaction is a partition's view of one.
type openTransaction struct {
	topic     string
	partition int32
	producer  int64
	start     int64
}

func checkTransactions(ctx context.Context, a *audit) {
	const what = "hanging transactions"
	var doubtful []Finding
	var suspects []openTransaction
	for _, topic := range a.present {
		open, err := a.openTransactions(ctx, topic)
		if a.failed(what, err) {
			continue
		}
		for _, p := range open {
			f, err := judgeTransaction(ctx, a, p)
			if !a.failed(what, err) && f != nil {
				doubtful, suspects = append(doubtful, *f), append(suspects, keyOf(p))
			}
		}
	}
	// One that ended while the coordinator was asked looks just like one that it has forgotten.
	deadline := time.Now().Add(recheckAfter)
	for i, suspect := range suspects {
		var stillOpen bool
		err := await(ctx, "the transactions", func() (bool, error) {
			open, err := a.openTransactions(ctx, suspect.topic)
			stillOpen = slices.ContainsFunc(open, func(p kadm.DescribedProducer) bool { return keyOf(p) == suspect })
			return !stillOpen || time.Now().After(deadline), err
		})
		if !a.failed(what, err) && stillOpen {
			a.find(doubtful[i])
		}
	}
}

func keyOf(p kadm.DescribedProducer) openTransaction {
	return openTransaction{p.Topic, p.Partition, p.ProducerID, p.CurrentTxnStartOffset}
}

// judgeTransaction returns what is wrong with an open transaction if it does not end soon, or nil.
func judgeTransaction(ctx context.Context, a *audit, p kadm.DescribedProducer) (*Finding, error) {
	var known *kadm.DescribedTransaction
	err := retrying(ctx, func() error {
		listed, err := a.admin.ListTransactions(ctx, []int64{p.ProducerID}, nil)
		var described kadm.DescribedTransactions
		if err == nil && len(listed) > 0 {
			described, err = a.admin.DescribeTransactions(ctx, listed.TransactionalIDs()...)
		}
		known = nil
		for _, t := range described {
			known, err = &t, cmp.Or(err, t.Err)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot ask for the transaction of producer %d: %w", p.ProducerID, err)
	}

	partition := strconv.Itoa(int(p.Partition))
	where := fmt.Sprintf("Topic %q partition %d has an open transaction at offset %d", p.Topic, p.Partition, p.CurrentTxnStartOffset)
	f := &Finding{
		Check: CheckHangingTransaction, Severity: SeverityAtRisk, Topics: []string{p.Topic}, Loss: stalled,
		Advice: "Confirm it as an administrator with kafka-transactions.sh find-hanging, then abort it.",
		Command: a.command("kafka-transactions.sh", "abort", "--topic", p.Topic, "--partition", partition,
			"--start-offset", strconv.FormatInt(p.CurrentTxnStartOffset, 10)),
	}
	switch {
	case known == nil:
		f.Problem = fmt.Sprintf("%s, of producer %d. No coordinator knows it, or this principal lacks Describe on its transactional id.", where, p.ProducerID)
		if time.Since(time.UnixMilli(p.LastTimestamp)) < a.options.HangingAfter {
			f.Severity = SeverityNote
		}
	case !known.Topics.Lookup(p.Topic, p.Partition):
		f.Problem = fmt.Sprintf("%s, which the coordinator of %q has forgotten and will never end.", where, known.TxnID)
	default:
		age := time.Since(time.UnixMilli(known.StartTimestamp))
		if age < min(notableAge, a.options.HangingAfter) {
			return nil, nil
		}
		if age < a.options.HangingAfter {
			f.Severity = SeverityNote
		}
		f.Problem = fmt.Sprintf("%s, which %q began %v ago, with a timeout of %v.", where, known.TxnID, age.Round(time.Second), time.Duration(known.TimeoutMillis)*time.Millisecond)
		f.Advice = "If its producer is dead or stuck, start that again, or abort the transaction."
		f.Command = a.command("kafka-transactions.sh", "forceTerminateTransaction", "--transactionalId", known.TxnID)
	}
	return f, nil
}
