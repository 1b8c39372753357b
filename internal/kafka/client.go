package kafka

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// ErrFenced is wrapped by the error of every instance that a newer one has replaced.
var ErrFenced = errors.New("another instance has taken this one's identity")

// CloseTimeout bounds the requests with which a client that is closing spares others a wait.
const CloseTimeout = 2 * time.Second

// neverSkip makes a position that is out of range an error. The default skips ahead in
// silence, and bare NoResetOffset starts at the end.
var neverSkip = kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart())

// A ClientConfig holds the fields of a user's Config that have these names.
type ClientConfig struct {
	AppID         string
	Brokers       []string
	ClientOptions []kgo.Opt
}

// Options returns weir's defaults, then the user's options, then those
// that a guarantee rests on, since the last word wins.
func (c ClientConfig) Options(forced ...kgo.Opt) []kgo.Opt {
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
		neverSkip,
		kgo.FetchMaxWait(FetchWait),
	}
	return slices.Concat(defaults, c.ClientOptions, always, forced)
}

// backoff starts far lower than the client's own, at which a topic or a coordinator
// that is a moment from being ready holds up a start by a quarter of a second.
func backoff(failures int) time.Duration {
	wait := min(10*time.Millisecond<<min(failures, 8), 2500*time.Millisecond)
	return wait/2 + rand.N(wait/2)
}

// reservedOptions would take delivery, or what is consumed, out of weir's hands.
var reservedOptions = []string{
	"RequiredAcks", "DisableIdempotentWrite", "AllowIdempotentProduceCancellation", "TransactionalID", "ManualFlushing",
	"DefaultProduceTopic", "AllowAutoTopicCreation", "DisableFetchCRCValidation",
	"ConsumeTopics", "ConsumePartitions", "ConsumeRegex", "ConsumerGroup", "ShareGroup", "InstanceID", "GroupProtocol",
	"ServerSideBalancer", "BlockRebalanceOnPoll",
}

var makingClient sync.Mutex

// NewClient makes one client at a time. They share the user's options, and kgo.NewClient
// writes to some of those, such as the list of kgo.ProducerBatchCompression.
func NewClient(options ...kgo.Opt) (*kgo.Client, error) {
	makingClient.Lock()
	defer makingClient.Unlock()
	return kgo.NewClient(options...) //nolint:forbidigo // this is the one place
}

// offlineClient returns a client that connects to nothing. Only a client can tell what some options set.
func offlineClient(options ...kgo.Opt) (*kgo.Client, error) {
	cancelled, cancel := context.WithCancel(context.Background())
	cancel()
	return NewClient(append(slices.Clip(options), kgo.WithContext(cancelled))...)
}

// Check refuses wrong addresses, and the options that weir's guarantees leave no room for.
func (c ClientConfig) Check() error {
	if len(c.Brokers) == 0 || slices.Contains(c.Brokers, "") {
		return fmt.Errorf("Config.Brokers is %q; give one or more addresses as host:port", c.Brokers)
	}
	if slices.Contains(c.ClientOptions, nil) {
		return errors.New("Config.ClientOptions holds a nil; remove it")
	}
	plain, err := offlineClient(kgo.SeedBrokers(c.Brokers...))
	if err != nil {
		return fmt.Errorf("Config.Brokers: %w; give each address as host:port", err)
	}
	defer plain.Close()
	theirs, err := offlineClient(c.Options()...)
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
