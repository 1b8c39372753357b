package schemaregistry

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde/internal/registry"
)

// A Client is a schema registry, with the answers that it has given so far.
// Share one among all serdes. It needs no closing.
type Client registry.Registry

// An Option changes how a [Client] uses its registry.
type Option func(*settings)

type settings struct {
	registry.Settings
	transport http.RoundTripper
}

func settingsOf(opts []Option) (s settings) {
	s.ReplicaLag = registry.DefaultReplicaLag
	for _, opt := range opts {
		opt(&s)
	}
	return s
}

// NoAutoRegister makes serdes look their schema up under its subject and fail
// if it is not there, like Java's auto.register.schemas=false. A version that gives
// the same bytes the same meaning will do, whatever its comments, metadata or form.
func NoAutoRegister() Option { return func(s *settings) { s.NoAutoRegister = true } }

// UseLatest is [NoAutoRegister] with only a subject's latest version to choose from,
// like Java's use.latest.version=true.
func UseLatest() Option { return func(s *settings) { s.UseLatest = true } }

// Normalize has the registry normalize the schemas that it looks up and registers, like
// Java's normalize.schemas=true.
func Normalize() Option { return func(s *settings) { s.Normalize = true } }

// IgnoreRules lets serdes use schemas that have a rule set, which they otherwise refuse.
// No rule is run, so no field is encrypted, decrypted, checked or migrated.
func IgnoreRules() Option { return func(s *settings) { s.IgnoreRules = true } }

// ReplicaLag is how long the registry must go on lacking a schema before that is
// believed, since the replica that answers may be late. The default is 5 seconds.
func ReplicaLag(d time.Duration) Option { return func(s *settings) { s.ReplicaLag = d } }

// Timeout bounds the wait for each URL's answer. The default is 5 seconds.
func Timeout(d time.Duration) Option { return func(s *settings) { s.Timeout = d } }

// Transport makes [Connect] send its requests through t, which may add TLS settings
// or credentials. An error of t's that wraps serde.ErrMisconfigured stops an app;
// any other is waited out. [New] uses its client's transport instead.
func Transport(t http.RoundTripper) Option { return func(s *settings) { s.transport = t } }

// New returns the registry that client talks to. It does no I/O.
func New(client *sr.Client, opts ...Option) *Client {
	return (*Client)(registry.New(client, settingsOf(opts).Settings))
}

// Connect returns the registry at a URL such as "http://localhost:8081" or
// "https://user:password@host". As in Java's schema.registry.url, commas may
// separate several URLs; the next is tried when one fails or is silent, and the one
// that answers is asked first from then on.
//
// It does no I/O, so its only error is a malformed URL. For tokens or TLS
// settings, see package streams/access.
func Connect(url string, opts ...Option) (*Client, error) {
	// A comma that no scheme follows may be part of a password.
	urls := strings.Fields(urlSeparator.ReplaceAllString(url, " $1"))
	if len(urls) == 0 {
		return nil, errors.New("the schema registry URL is empty; " + registry.URLForm)
	}
	if len(urls) > 1 && len(urls) != strings.Count(url, "://") {
		return nil, errors.New("the schema registry URL has a space in it, or is a list in which one has no scheme; " + registry.URLForm)
	}
	s := settingsOf(opts)
	client, err := sr.NewClient(sr.URLs(urls...), sr.HTTPClient(&http.Client{Transport: s.transport, Timeout: cmp.Or(s.Timeout, registry.DefaultTimeout)}))
	if err != nil {
		return nil, fmt.Errorf("create the schema registry client: %w", err)
	}
	c := New(client, opts...)
	if err := (*registry.Registry)(c).Err(); err != nil {
		return nil, err
	}
	return c, nil
}

var urlSeparator = regexp.MustCompile(`\s*,\s*(https?://)`)
