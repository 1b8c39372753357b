package connect

import (
	"context"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/serde/schemaregistry"
)

// A Connector moves rows between Kafka and a database, each change once.
type Connector interface {
	// Run blocks until ctx ends, and then returns nil, or until something fails that
	// waiting cannot fix. It may be called once.
	Run(ctx context.Context) error

	// Status may be called at any time, from any goroutine.
	Status() Status
}

// Config is the Kafka side of a connector. AppID and Brokers are required.
type Config struct {
	// AppID names the connector. Its progress is kept under that name, so a connector
	// with the same AppID goes on where this one stopped.
	AppID string

	// Brokers are the host:port addresses through which to find the cluster.
	Brokers []string

	// ClientOptions set up the connection: TLS, SASL, hooks, timeouts and the
	// like. One that would break a guarantee is refused, or overridden.
	ClientOptions []kgo.Opt

	// Registry holds the Avro schemas.
	Registry *schemaregistry.Client

	// DeadLetterTopic takes each row that cannot be delivered, with the cause in its
	// headers. By default there is none, and such a row stops a sink or parks a source's table.
	DeadLetterTopic string

	// ReplicationFactor is that of the topics that the connector creates. The
	// default is the broker's.
	ReplicationFactor int

	// StartTimeout is how long Run waits for a broker that does not answer at the start.
	// The default is 10 s. Later it waits for good, as it always does for a database.
	StartTimeout time.Duration

	// Logger takes all that the connector has to say. The default is slog.Default().
	Logger *slog.Logger
}
