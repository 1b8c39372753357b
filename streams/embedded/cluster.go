package embedded

import (
	"crypto/rand"
	"fmt"
	"math"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// cleanerBackoff is the longest wait that a time.Duration holds, 292 years.
// Unlike Kafka's cleaner, kfake's drops a committed value in favour of one whose
// transaction later aborts, and moves the log start, so it must never run.
const cleanerBackoff = time.Duration(math.MaxInt64)

// Config says where a Cluster listens and keeps its data. The zero value picks free
// ports, and keeps everything in memory.
type Config struct {
	// BrokerPort is the broker's port on 127.0.0.1. Default: a free one.
	BrokerPort int

	// RegistryPort is the registry's port on 127.0.0.1. Default: a free one.
	RegistryPort int

	// Dir keeps topics, groups, transactions and schemas for the next Cluster that is
	// started on it. It is created if need be, and serves one Cluster at a time.
	// Default: none, and Close drops all data.
	//
	// If the process is killed, whatever was acknowledged is kept, and the next start
	// aborts the transactions that were open. One whose commit was under way may be
	// committed in only some of its partitions. Records are not synced to the disk, so
	// a power failure can lose any of them.
	Dir string

	_ [0]func() // forbids ==, so that any field can be added
}

// Cluster is one running broker and one running registry.
type Cluster struct {
	broker      *kfake.Cluster
	brokers     []string
	brokerLog   brokerLog
	registry    *http.Server
	registryURL string
	dir         *directory // nil in memory
	serving     sync.WaitGroup
	closing     sync.Once
}

// Start starts a Cluster, which serves until it is closed. It is empty unless Config.Dir
// holds the data of an earlier one. The error about a port wraps a [*net.OpError].
func Start(cfg Config) (_ *Cluster, err error) {
	c := &Cluster{}
	// What has been taken so far is given back if a later step fails.
	var undo []func() error
	defer func() {
		for i := 0; err != nil && i < len(undo); i++ {
			_ = undo[i]()
		}
	}()

	// The directory goes first: a second start usually has the same ports too, and
	// other ports would not help it.
	handler := srfake.NewRegistry().Handler()
	if cfg.Dir != "" {
		if c.dir, err = openDirectory(cfg.Dir, handler); err != nil {
			return nil, err
		}
		handler, undo = c.dir.journal, append(undo, c.dir.release)
	}
	brokerListener, err := listen(cfg.BrokerPort)
	if err != nil {
		return nil, fmt.Errorf("embedded broker cannot start: %w; set Config.BrokerPort to a free port, or to 0 for any", err)
	}
	undo = append(undo, brokerListener.Close)
	listener, err := listen(cfg.RegistryPort)
	if err != nil {
		return nil, fmt.Errorf("embedded registry cannot start: %w; set Config.RegistryPort to a free port, or to 0 for any", err)
	}
	undo = append(undo, listener.Close)

	opts := []kfake.Opt{
		kfake.ListenFn(func(string, string) (net.Listener, error) { return fillingListener{brokerListener}, nil }),
		kfake.WithLogger(&c.brokerLog),
	}
	if c.dir == nil {
		c.broker, err = newBroker(opts...)
	} else {
		c.broker, err = c.dir.startBroker(opts)
	}
	if err != nil {
		return nil, fmt.Errorf("embedded broker cannot start: %w", err)
	}
	c.brokers, c.registryURL = c.broker.ListenAddrs(), "http://"+listener.Addr().String()
	c.registry = &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	// Serve always ends in an error, and on loopback that is the one of Close.
	c.serving.Go(func() { _ = c.registry.Serve(listener) })
	return c, nil
}

func listen(port int) (net.Listener, error) {
	return net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
}

func newBroker(opts ...kfake.Opt) (*kfake.Cluster, error) {
	broker, err := kfake.NewCluster(append([]kfake.Opt{
		kfake.Ports(0),
		// A state directory that outlives one Cluster must not pass for the next one's.
		// The id in a Config.Dir replaces this one.
		kfake.ClusterID("embedded-" + rand.Text()),
		kfake.BrokerConfigs(map[string]string{
			"log.cleaner.backoff.ms": strconv.FormatInt(cleanerBackoff.Milliseconds(), 10),
		}),
	}, opts...)...)
	if err == nil {
		limitFetchesByPartition(broker)
	}
	return broker, err
}

// A brokerLog keeps the first error, since kfake only logs that it could not save.
type brokerLog struct{ first atomic.Pointer[error] }

func (l *brokerLog) Logf(level kfake.LogLevel, format string, args ...any) {
	if level == kfake.LogLevelError {
		l.first.CompareAndSwap(nil, new(fmt.Errorf(format, args...)))
	}
}

func (l *brokerLog) err() error {
	if first := l.first.Load(); first != nil {
		return *first
	}
	return nil
}

// Brokers returns the bootstrap addresses, as host:port.
func (c *Cluster) Brokers() []string { return append([]string(nil), c.brokers...) }

// RegistryURL returns the base URL of the Schema Registry.
func (c *Cluster) RegistryURL() string { return c.registryURL }

// Close stops the broker and the registry, and drops their data unless there is a
// Config.Dir. If it cannot finish writing there, the next start recovers as after a
// kill. It may be called more than once.
func (c *Cluster) Close() {
	c.closing.Do(func() {
		c.broker.Close()
		_ = c.registry.Close()
		c.serving.Wait()
		if c.dir == nil {
			return
		}
		if c.brokerLog.err() == nil {
			c.dir.markClosed()
		}
		_ = c.dir.release()
	})
}

// largestFetch is well within the 100 MiB that a client reads by default.
const largestFetch = 48 << 20

// limitFetchesByPartition takes away a fetch's limit on the whole response. When kfake meets
// that, it leaves out the last partition's list of aborted transactions, and a reader takes
// their records for committed. It has no such fault at a partition's own limit.
func limitFetchesByPartition(broker *kfake.Cluster) {
	broker.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fetch := request.(*kmsg.FetchRequest)
		var partitions int32
		for _, topic := range fetch.Topics {
			partitions += int32(len(topic.Partitions))
		}
		for _, topic := range fetch.Topics {
			for i := range topic.Partitions {
				p := &topic.Partitions[i]
				p.PartitionMaxBytes = min(p.PartitionMaxBytes, fetch.MaxBytes, largestFetch/partitions)
			}
		}
		fetch.MaxBytes = math.MaxInt32
		return nil, nil, false // the broker goes on with the changed request, and this stays in place
	})
}
