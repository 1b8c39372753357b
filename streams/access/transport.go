package access

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/serde"
)

// A transport tells the failures of TLS that will not pass from an outage.
type transport struct{ base *http.Transport }

func newTransport(t *TLS, urls ...string) (transport, error) {
	for _, url := range urls {
		if t != nil && (t.CA.given() || t.Cert.given()) && !strings.HasPrefix(url, "https://") {
			return transport{}, errors.New("it has certificates, which only an https:// URL would use; change the URL, or remove them")
		}
	}
	config, err := t.config()
	return transport{&http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, IdleConnTimeout: time.Minute}}, err
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.base.RoundTrip(request)
	switch {
	case err == nil:
		return response, nil
	case errors.As(err, new(tls.RecordHeaderError)):
		return nil, refusedError{errors.New("the server does not speak TLS; check the port, or write http://")}
	case strings.Contains(err.Error(), `malformed HTTP response "\x15\x03`): // a TLS alert, for which net/http has no type
		return nil, refusedError{errors.New("the server speaks TLS; write https://")}
	}
	if fix := kafka.TLSFix(err); fix != "" {
		return nil, refusedError{fmt.Errorf("%w; %s", err, fix)}
	}
	return nil, err
}

// An unavailableError says that a credential cannot be had just now. It hides its cause
// from Kafka's client, which would take a failed dial for the broker's.
type unavailableError struct{ error }

// Temporary makes Kafka's client try again.
func (unavailableError) Temporary() bool { return true }

// A refusedError says that asking again is no use, in the terms of both Kafka's client and the serdes.
type refusedError struct{ error }

func (refusedError) Unwrap() []error {
	return []error{kerr.SaslAuthenticationFailed, serde.ErrMisconfigured}
}
