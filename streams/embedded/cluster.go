package embedded

import (
	"crypto/rand"
	"fmt"
	"math"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// cleanerBackoff is the longest wait that a time.Duration holds, 292 years.
// Unlike Kafka's cleaner, kfake's drops a committed value in favour of one whose
// transaction later aborts, and moves the log start, so it must never run.
const cleanerBackoff = time.Duration(math.MaxInt64)

// Config says where a Cluster listens. The zero value picks free ports.
type Config struct {
	// BrokerPort is the broker's port on 127.0.0.1. Default: a free one.
	BrokerPort int

	// RegistryPort is the registry's port on 127.0.0.1. Default: a free one.
	RegistryPort int
}

// Cluster is one running broker and one running registry.
type Cluster struct {
	broker      *kfake.Cluster
	brokers     []string
	registry    *http.Server
	registryURL string
	serving     sync.WaitGroup
}

// Start starts an empty Cluster, which serves until it is closed.
func Start(cfg Config) (*Cluster, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(cfg.RegistryPort)))
	if err != nil {
		return nil, fmt.Errorf("embedded registry cannot start: %w; set Config.RegistryPort to a free port, or to 0 for any", err)
	}
	broker, err := kfake.NewCluster(
		kfake.Ports(cfg.BrokerPort),
		// A state directory that outlives one Cluster must not pass for the next one's.
		kfake.ClusterID("embedded-"+rand.Text()),
		kfake.BrokerConfigs(map[string]string{
			"log.cleaner.backoff.ms": strconv.FormatInt(cleanerBackoff.Milliseconds(), 10),
		}),
	)
	if err != nil {
		_ = listener.Close()
		return nil, fmt.Errorf("embedded broker cannot start: %w; set Config.BrokerPort to a free port, or to 0 for any", err)
	}
	c := &Cluster{
		broker:      broker,
		brokers:     broker.ListenAddrs(),
		registry:    &http.Server{Handler: srfake.NewRegistry().Handler(), ReadHeaderTimeout: time.Minute},
		registryURL: "http://" + listener.Addr().String(),
	}
	// Serve always ends in an error, and on loopback that is the one of Close.
	c.serving.Go(func() { _ = c.registry.Serve(listener) })
	return c, nil
}

// Brokers returns the bootstrap addresses, as host:port.
func (c *Cluster) Brokers() []string { return append([]string(nil), c.brokers...) }

// RegistryURL returns the base URL of the Schema Registry.
func (c *Cluster) RegistryURL() string { return c.registryURL }

// Close stops the broker and the registry and drops their data. It may be
// called more than once.
func (c *Cluster) Close() {
	c.broker.Close()
	_ = c.registry.Close()
	c.serving.Wait()
}
