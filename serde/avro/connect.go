package avro

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// Connect returns the registry at a URL such as "http://localhost:8081" or
// "https://user:password@host". As in Java's schema.registry.url, commas may
// separate several URLs; the next is tried when a connection fails.
//
// It does no I/O, so its only error is a malformed URL. For tokens or TLS
// settings, use [NewRegistry].
func Connect(url string, opts ...RegistryOption) (*Registry, error) {
	// A comma that no scheme follows may be part of a password.
	urls := strings.Fields(urlSeparator.ReplaceAllString(url, " $1"))
	if len(urls) == 0 {
		return nil, errors.New("the schema registry URL is empty; " + urlForm)
	}
	if len(urls) > 1 && len(urls) != strings.Count(url, "://") {
		return nil, errors.New("the schema registry URL has a space in it, or is a list in which one has no scheme; " + urlForm)
	}
	client, err := sr.NewClient(sr.URLs(urls...))
	if err != nil {
		return nil, fmt.Errorf("create the schema registry client: %w", err)
	}
	r := NewRegistry(client, opts...)
	if r.err != nil {
		return nil, r.err
	}
	return r, nil
}

var urlSeparator = regexp.MustCompile(`\s*,\s*(https?://)`)

const urlForm = "write it as http://host:8081 or https://user:password@host"

// publicURL checks a registry's URL and returns it without credentials.
func publicURL(raw string) (string, error) {
	u, err := url.Parse(raw)
	// An unescaped / ? or # in a password ends the host early, and the parser
	// then reports the password as a port or a path.
	if err == nil && wellFormed(u) && !strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@") {
		return u.Scheme + "://" + u.Host + u.EscapedPath(), nil
	}
	if strings.Contains(raw, "@") {
		return "", errors.New("the schema registry URL is malformed, and is not shown as it may hold a password; " +
			urlForm + ", with special characters in the password percent-encoded")
	}
	// The client puts http:// before a scheme that it does not know.
	if strings.Count(raw, "://") > 1 {
		raw = strings.TrimPrefix(raw, "http://")
	}
	return "", fmt.Errorf("the schema registry URL %q is malformed; %s", raw, urlForm)
}

func wellFormed(u *url.URL) bool {
	if u.Hostname() == "" || strings.HasSuffix(u.Host, ":") || strings.Contains(u.Host, ",") {
		return false
	}
	if u.Port() == "" {
		return true
	}
	_, err := strconv.ParseUint(u.Port(), 10, 16)
	return err == nil
}
