package record

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// FetchWait is long enough for tiered storage, which on Kafka 3.7 answers with nothing if a remote read outlasts it.
const FetchWait = 2500 * time.Millisecond

// Passing reports whether a broker may give another answer in a moment. Tiered
// storage reports its own trouble as an unknown error.
func Passing(err error) bool {
	return kerr.IsRetriable(err) || errors.Is(err, kerr.UnknownServerError)
}

// whileUnsettled asks again for as long as the answer is a passing one, up to scanPatience.
func whileUnsettled(ctx context.Context, ask func() error) error {
	for began := time.Now(); ; {
		err := ask()
		if !Passing(err) || time.Since(began) >= scanPatience {
			return err
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return err
		}
	}
}

// surelyLacks tells a missing topic from the answer of a broker in ZooKeeper mode that has just
// started, which calls every topic unknown, but then knows of no brokers either.
func (c *Cluster) surelyLacks(ctx context.Context, topic string) bool {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, c.client)
	return err == nil && len(response.Brokers) > 0 && len(response.Topics) == 1 && response.Topics[0].ErrorCode == kerr.UnknownTopicOrPartition.Code
}
