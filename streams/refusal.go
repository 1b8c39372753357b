package streams

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/internal/kafka/acl"
)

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
