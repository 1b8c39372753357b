package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

// Config says how to reach a cluster. Only Brokers is required.
type Config struct {
	// Brokers are the host:port addresses through which to find the cluster.
	Brokers []string

	// ClientOptions set up the connection: TLS, SASL and the like. See package access.
	ClientOptions []kgo.Opt

	// Registry, if set, lets a reset delete the subjects that weir made for an app's
	// internal topics. With schemaregistry.NoAutoRegister it has made none.
	Registry *schemaregistry.Client

	// DescribeSource, if set, lets Audit and Describe look at a source's tables. Make it of
	// postgres.DescribeSource, which this package does not import as it would link a database driver.
	DescribeSource func(ctx context.Context, appID string) (*Source, error)
}

// A Client is a connection to a cluster. It is safe for concurrent use.
type Client struct {
	conn     *conn
	registry *schemaregistry.Client // or nil

	_ [0]func() // forbids ==, so that any field can be added
}

// Connect returns a client once a broker has let it in. The caller closes it.
func Connect(ctx context.Context, config Config) (*Client, error) {
	if len(config.Brokers) == 0 {
		return nil, errors.New("Config.Brokers is empty; give at least one host:port")
	}
	if slices.Contains(config.ClientOptions, nil) {
		return nil, errors.New("Config.ClientOptions holds a nil; remove it")
	}
	options := slices.Concat([]kgo.Opt{kgo.ClientID("weir-admin"), kgo.DisableClientMetrics(), kgo.MaxDecompressBatchBytes(largestBatch)}, config.ClientOptions, []kgo.Opt{
		kgo.SeedBrokers(config.Brokers...),
		kgo.MetadataMinAge(10 * time.Millisecond), // which is how old an answer about topics may be
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
	})
	client, err := kafka.NewClient(options...)
	if err != nil {
		return nil, fmt.Errorf("Config.Brokers or Config.ClientOptions is wrong: %w", err)
	}
	if client.OptValue(kgo.AllowAutoTopicCreation) == true {
		client.Close()
		return nil, errors.New("Config.ClientOptions sets kgo.AllowAutoTopicCreation, with which a look at a topic may create it; remove it")
	}
	if err := kafka.PingOnce(ctx, client); err != nil {
		client.Close()
		return nil, err
	}
	return &Client{conn: &conn{client, kadm.NewClient(client), options, config.Brokers[0], config.DescribeSource}, registry: config.Registry}, nil
}

// Close ends the connection.
func (c *Client) Close() { c.conn.client.Close() }

// needs names the ACL behind a broker's refusal, which does not. It returns any
// other error, or nil, as it is.
func needs(err error, operation, resource, name string) error {
	if !acl.Refused(err) {
		return err
	}
	return &refusalError{err, fmt.Sprintf("%s on %s %q", operation, resource, name)}
}

type refusalError struct {
	cause error
	rule  string
}

func (e *refusalError) Unwrap() error { return e.cause }

func (e *refusalError) Error() string {
	return "this principal lacks " + e.rule + "; have an administrator grant it"
}
