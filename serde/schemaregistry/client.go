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
	for _, opt := range opts {
		opt(&s)
	}
	return s
}

// NoAutoRegister makes serdes look their schema up under its subject and fail
// if it is not there, like Java's auto.register.schemas=false.
func NoAutoRegister() Option { return func(s *settings) { s.NoAutoRegister = true } }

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
// separate several URLs; the next is tried when a connection fails.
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
	client, err := sr.NewClient(sr.URLs(urls...), sr.HTTPClient(&http.Client{Transport: s.transport, Timeout: cmp.Or(s.Timeout, 5*time.Second)}))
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
