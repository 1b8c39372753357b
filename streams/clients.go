package streams

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// clientOptions returns weir's defaults, then the user's options, then those
// that a guarantee rests on, since the last word wins.
func (c *Config) clientOptions(forced ...kgo.Opt) []kgo.Opt {
	defaults := []kgo.Opt{
		kgo.ClientID("weir-" + c.AppID[:min(len(c.AppID), 200)]),
		kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.RetryBackoffFn(backoff),
		kgo.MaxBufferedRecords(100_000),
		// These two bound how long a dead instance holds up the others.
		kgo.SessionTimeout(10 * time.Second),
		kgo.TransactionTimeout(10 * time.Second),
		// A task that moves waits for the others to hear of the rebalance.
		kgo.HeartbeatInterval(200 * time.Millisecond),
	}
	always := []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.WithContext(context.Background()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// The default skips ahead in silence, and bare NoResetOffset starts at the end.
		kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()),
		// A resumed partition waits for the fetch in flight.
		kgo.FetchMaxWait(100 * time.Millisecond),
	}
	return slices.Concat(defaults, c.ClientOptions, always, forced)
}

// backoff starts far lower than the client's own, at which a topic or a coordinator
// that is a moment from being ready holds up a start by a quarter of a second.
func backoff(failures int) time.Duration {
	wait := min(10*time.Millisecond<<min(failures, 8), 2500*time.Millisecond)
	return wait/2 + rand.N(wait/2)
}

// readOptions are clientOptions for a client that fetches. They bound what a
// batch may unpack to, but leave room for any that the app itself may write.
func (in *instance) readOptions(forced ...kgo.Opt) []kgo.Opt {
	const largestInput = 64 << 20
	defaults := []kgo.Opt{
		kgo.MaxDecompressBatchBytes(max(largestInput, in.largestBatch())),
		kgo.BrokerMaxReadBytes(in.largestRequest()),
	}
	return append(defaults, in.config.clientOptions(forced...)...)
}

// The sizes that a client can deal with.
const (
	usualRequest    = 100 << 20
	hugeRequest     = 1 << 30
	requestOverhead = 64 << 10
)

// batchLimit returns the size of the largest batch for a topic that the app writes.
func (in *instance) batchLimit(topic string) int {
	if to, ok := in.route(topic); ok {
		return max(to.Limit, 512)
	}
	return min(max(in.topics.Limits[topic], 512), hugeRequest-requestOverhead)
}

func (in *instance) largestBatch() (size int) {
	for topic := range in.topics.Limits {
		size = max(size, in.batchLimit(topic))
	}
	return size
}

func (in *instance) largestRequest() int32 {
	return int32(max(usualRequest, in.largestBatch()+requestOverhead))
}

// reservedOptions would take delivery, or what is consumed, out of weir's hands.
var reservedOptions = []string{
	"RequiredAcks", "DisableIdempotentWrite", "AllowIdempotentProduceCancellation", "TransactionalID", "ManualFlushing",
	"DefaultProduceTopic", "AllowAutoTopicCreation", "DisableFetchCRCValidation",
	"ConsumeTopics", "ConsumePartitions", "ConsumeRegex", "ConsumerGroup", "ShareGroup", "InstanceID", "GroupProtocol",
	"ServerSideBalancer", "BlockRebalanceOnPoll",
}

// checkClientOptions finds out what the user's options set, which only a client
// can tell. The clients here are born cancelled, and connect to nothing.
func (c *Config) checkClientOptions() error {
	if slices.Contains(c.ClientOptions, nil) {
		return errors.New("Config.ClientOptions holds a nil; remove it")
	}
	cancelled, cancel := context.WithCancel(context.Background())
	cancel()
	plain, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.WithContext(cancelled))
	if err != nil {
		return fmt.Errorf("Config.Brokers: %w; give each address as host:port", err)
	}
	defer plain.Close()
	theirs, err := kgo.NewClient(c.clientOptions(kgo.WithContext(cancelled))...)
	if err != nil {
		return fmt.Errorf("Config.ClientOptions: %w; weir sets up groups, acks and transactions itself, so leave such options out", err)
	}
	defer theirs.Close()

	var errs []error
	for _, name := range reservedOptions {
		if !reflect.DeepEqual(theirs.OptValues(name), plain.OptValues(name)) {
			errs = append(errs, fmt.Errorf("Config.ClientOptions sets kgo.%s, on which weir's guarantees depend; remove it", name))
		}
	}
	return errors.Join(errs...)
}
