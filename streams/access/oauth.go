package access

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const (
	tokenTimeout = 5 * time.Second

	// unknownLife is assumed of a token that does not tell its own.
	unknownLife = time.Minute

	// renewalPause spares an endpoint that is unavailable, and the logins that would wait for it.
	renewalPause = 10 * time.Second
)

func (o OAuth) wanted() bool {
	return o.Token.given() || o.URL != "" || o.ClientID != "" || o.ClientSecret.given()
}

func (o *OAuth) setURL(address string) error {
	address = strings.TrimSpace(address)
	if _, err := parseEndpoint(address); err != nil {
		return err
	}
	o.URL = address
	return nil
}

func parseEndpoint(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || strings.Contains(address, "@") {
		return nil, errors.New("the token endpoint's URL is malformed; write it as https://host/path, with no credentials in it")
	}
	return u, nil
}

func (o OAuth) source() (credential, error) {
	switch {
	case o.Token.given() && o.URL != "":
		return nil, errors.New("it has both a token and a token endpoint; remove one")
	case o.Token.given():
		token, err := o.Token.source("the token")
		return func(ctx context.Context) (string, error) {
			text, err := token(ctx)
			return strings.TrimSpace(text), err
		}, err
	case o.URL == "" || o.ClientID == "" || !o.ClientSecret.given():
		return nil, errors.New("OAuth needs a token, or else a token endpoint's URL, a client id and a client secret; give what is missing")
	}
	e, err := newEndpoint(o)
	if err != nil {
		return nil, err
	}
	return e.token, nil
}

// An endpoint gives tokens for a client's credentials. The library's own cache
// renews only in a token's last seconds, which leaves no time to wait out an outage.
type endpoint struct {
	settings OAuth
	name     string // its URL, less the query
	secret   credential
	client   *http.Client

	turn           chan struct{} // a lock on the rest, for which a wait can be cancelled
	current        string
	renew, expires time.Time
}

func newEndpoint(o OAuth) (*endpoint, error) {
	u, err := parseEndpoint(o.URL)
	if err != nil {
		return nil, err
	}
	e := &endpoint{settings: o, name: u.Scheme + "://" + u.Host + u.Path, turn: make(chan struct{}, 1)}
	if e.secret, err = o.ClientSecret.source("the client secret"); err != nil {
		return nil, err
	}
	transport, err := newTransport(o.TLS, o.URL)
	if err != nil {
		return nil, within("the token endpoint's TLS", err)
	}
	transport.base.DisableKeepAlives = true
	e.client = &http.Client{
		Transport: transport,
		// A redirect would take the secret, which may be in the body, to any host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return e, nil
}

func (e *endpoint) token(ctx context.Context) (string, error) {
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	asked := time.Now()
	if asked.Before(e.renew) && asked.Before(e.expires) {
		return e.current, nil
	}
	token, err := e.fetch(ctx)
	switch now := time.Now(); {
	case err == nil:
		e.current, e.expires = token.AccessToken, expiry(token)
		e.renew = asked.Add(e.expires.Sub(asked) / 5 * 4)
	case now.Before(e.expires):
		e.renew = now.Add(renewalPause)
	default:
		return "", err
	}
	return e.current, nil
}

func (e *endpoint) fetch(ctx context.Context) (*oauth2.Token, error) {
	secret, err := e.secret(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, e.client), tokenTimeout)
	defer cancel()
	config := clientcredentials.Config{TokenURL: e.settings.URL, ClientID: e.settings.ClientID, ClientSecret: secret, Scopes: strings.Fields(e.settings.Scope)}

	// Some endpoints want the secret in the body, and most refuse it there. Left to
	// itself the library reports only that refusal, even after an outage in the first try.
	config.AuthStyle = oauth2.AuthStyleInHeader
	token, first := config.Token(ctx)
	if first == nil {
		return token, nil
	}
	config.AuthStyle = oauth2.AuthStyleInParams
	token, second := config.Token(ctx)
	if second == nil {
		return token, nil
	}
	if err := e.explain(second); !errors.As(err, new(refusedError)) {
		return nil, err
	}
	return nil, e.explain(first)
}

// oauthCodes are those of RFC 6749. Nothing else of an answer is shown, as it may repeat the request.
var oauthCodes = map[string]string{
	"invalid_client": "client id and secret", "unauthorized_client": "client's grant types", "unsupported_grant_type": "client's grant types",
	"invalid_grant": "client's grant types", "invalid_scope": "scope", "invalid_request": "URL and the scope",
}

func (e *endpoint) explain(err error) error {
	answer, answered := errors.AsType[*oauth2.RetrieveError](err)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("cannot get a token from %s: %w", e.name, failure.Err)
		if errors.As(err, new(refusedError)) {
			return err
		}
		return unavailableError{err}
	}
	if !answered {
		return unavailableError{fmt.Errorf("%s answers with no token; check that it is the token endpoint's URL", e.name)}
	}
	status := answer.Response.StatusCode
	if status >= http.StatusInternalServerError || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests {
		return unavailableError{fmt.Errorf("cannot get a token from %s: HTTP %d", e.name, status)}
	}
	if fix, ok := oauthCodes[answer.ErrorCode]; ok {
		return refusedError{fmt.Errorf("%s gives no token (HTTP %d, %s); check the %s", e.name, status, answer.ErrorCode, fix)}
	}
	return refusedError{fmt.Errorf("%s gives no token (HTTP %d); check the URL, the client id and the secret", e.name, status)}
}

// expiry believes the endpoint, or else the token, if that is a JWT.
func expiry(token *oauth2.Token) time.Time {
	if !token.Expiry.IsZero() {
		return token.Expiry
	}
	var claims struct {
		Exp float64 `json:"exp"`
	}
	if parts := strings.Split(token.AccessToken, "."); len(parts) == 3 {
		payload, err := base64.RawURLEncoding.DecodeString(parts[1])
		if err == nil && json.Unmarshal(payload, &claims) == nil && claims.Exp > 0 {
			return time.Unix(int64(claims.Exp), 0)
		}
	}
	return time.Now().Add(unknownLife)
}
