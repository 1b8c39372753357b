package runtime

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/topics"
)

// Config is streams.Config with its defaults filled in.
type Config struct {
	kafka.ClientConfig
	StateDir, InstanceID, Address           string
	Standbys, Workers                       int
	KeepState, CommitInterval, StartTimeout time.Duration
	Memory                                  int64
	Log                                     *slog.Logger

	Topics topics.Options // only the user's settings
}

// transactionalID joins the names with a character that neither may hold, so that
// no instance of another app can have the same one.
func (c *Config) transactionalID(instance string) string { return c.AppID + "/" + instance }

// moveCommand returns the command with which an operator sets the app's offset.
func (c *Config) moveCommand(topic string, partition int32, offset int64) string {
	return fmt.Sprintf("kafka-consumer-groups.sh --bootstrap-server %s --group %s --reset-offsets --topic %s:%d --to-offset %d --execute",
		c.Brokers[0], c.AppID, topic, partition, offset)
}

// explainRefusal adds the fix to an error that comes from the broker's authorizer.
// It returns any other error, or nil, as it is.
func (c *Config) explainRefusal(err error) error {
	// An app has one group and one prefix of ids, so these need no naming where they arise.
	switch {
	case acl.Named(err):
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		err = fmt.Errorf("%w\n%w", err, acl.Denied(err, acl.Group(c.AppID)))
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		err = fmt.Errorf("%w\n%w", err, acl.Denied(err, acl.Transactions(c.AppID+"/")))
	case acl.Refused(err):
		return fmt.Errorf("%w\nAn ACL that the app needs was taken away while it ran. Start it again, and it names all that are missing", err)
	}
	return acl.Explain(err, c.Brokers[0])
}
