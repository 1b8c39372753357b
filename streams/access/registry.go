package access

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/weirstreams/weir/serde/schemaregistry"
)

// RegistryClient returns the Schema Registry, for the serdes. It reads the files,
// but does not touch the network.
func (s Settings) RegistryClient(opts ...schemaregistry.Option) (*schemaregistry.Client, error) {
	r := s.Registry
	if strings.Contains(r.URL, "@") {
		return nil, errors.New("Registry.URL holds credentials, which would show when it is printed; move them to Registry.User and Registry.Password")
	}
	if r.inheritsPassword {
		r.User, r.Password = s.SASL.User, s.SASL.Password
	}
	if r.inheritsOAuth && !r.OAuth.wanted() {
		r.OAuth = s.SASL.OAuth
	}
	next, tlsErr := newTransport(r.TLS, splitURLs(r.URL)...)
	authorization, loginErr := r.authorization()
	if err := errors.Join(within("the registry's TLS", tlsErr), within("the registry's login", loginErr)); err != nil {
		return nil, err
	}
	own := append(r.serializer.options(), schemaregistry.Transport(&login{next: next, authorization: authorization, headers: r.headers}))
	return schemaregistry.Connect(r.URL, append(own, opts...)...)
}

// A comma that no scheme follows may be part of a password.
var urlSeparator = regexp.MustCompile(`\s*,\s*(https?://)`)

func splitURLs(list string) []string {
	return strings.Fields(urlSeparator.ReplaceAllString(list, " $1"))
}

// setURL moves any credentials out of the URLs.
func (r *Registry) setURL(list string) error {
	if _, err := schemaregistry.Connect(list); err != nil {
		return err
	}
	var credentials *url.Userinfo
	urls := splitURLs(list)
	for i, address := range urls {
		if !strings.Contains(address, "://") {
			address = "http://" + address
		}
		u, err := url.Parse(address)
		if err != nil || u.User == nil {
			continue
		}
		if credentials != nil && credentials.String() != u.User.String() {
			return errors.New("the URLs hold different credentials; give the same for all")
		}
		credentials, u.User = u.User, nil
		urls[i] = u.String()
	}
	r.URL = strings.Join(urls, ",")
	if credentials != nil {
		password, _ := credentials.Password()
		r.User, r.Password = credentials.Username(), Text(password)
	}
	return nil
}

// authorization gives the header of that name. It is nil if there is to be none.
func (r Registry) authorization() (credential, error) {
	basic, bearer := r.User != "" || r.Password.given() || r.inheritsPassword, r.OAuth.wanted() || r.inheritsOAuth
	switch {
	case basic && bearer:
		return nil, errors.New("it has both a user and a bearer token or its endpoint; remove one")
	case bearer:
		token, err := r.OAuth.source()
		return func(ctx context.Context) (string, error) {
			text, err := token(ctx)
			return "Bearer " + text, err
		}, err
	case !basic:
		return nil, nil
	case r.User == "" || !r.Password.given():
		return nil, errors.New("basic auth needs a user and a password; give both, as in basic.auth.user.info, or in WEIR_REGISTRY_USER and WEIR_REGISTRY_PASSWORD")
	}
	password, err := r.Password.source("the password")
	return func(ctx context.Context) (string, error) {
		text, err := password(ctx)
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(r.User+":"+text)), err
	}, err
}

// A login adds the credentials to each request, and keeps them out of the answers that errors quote.
type login struct {
	next          transport
	authorization credential
	headers       map[string]string
}

func (l *login) RoundTrip(request *http.Request) (*http.Response, error) {
	if l.authorization == nil || redirectedAway(request) {
		return l.next.RoundTrip(request)
	}
	header, err := l.authorization(request.Context())
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", header)
	for name, value := range l.headers {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	response, err := l.next.RoundTrip(request)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}

	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if err != nil {
		return nil, err
	}
	_, token, _ := strings.Cut(header, " ")
	_, password, _ := request.BasicAuth()
	for _, secret := range []string{token, password} {
		if len(secret) >= shortestHidden {
			body = bytes.ReplaceAll(body, []byte(secret), []byte("[hidden]"))
		}
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return response, nil
}

// shortestHidden keeps a password such as "40" or "code" from breaking the error code in an answer.
const shortestHidden = 6

// redirectedAway reports whether a request goes to another server than the first of its chain.
func redirectedAway(request *http.Request) bool {
	first := request
	for first.Response != nil {
		first = first.Response.Request
	}
	return first.URL.Scheme != request.URL.Scheme || first.URL.Host != request.URL.Host
}
