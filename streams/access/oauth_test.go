package access

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/oauth2"
)

func TestATokenIsRenewedEarlyAndServesThroughAnOutageUntilItExpires(t *testing.T) {
	var issued atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"token-%d","expires_in":6000}`, issued.Add(1))
	}))
	defer server.Close()
	e, err := newEndpoint(OAuth{URL: server.URL, ClientID: "shop", ClientSecret: Text("secret")})
	if err != nil {
		t.Fatal(err)
	}
	after := func(minutes int) (string, error) {
		back := -time.Duration(minutes) * time.Minute
		e.renew, e.expires = e.renew.Add(back), e.expires.Add(back)
		return e.token(t.Context())
	}
	want := func(minutes int, token string) {
		t.Helper()
		if got, err := after(minutes); got != token || err != nil {
			t.Errorf("got %q and %v, want %q", got, err, token)
		}
	}

	want(0, "token-1")
	want(75, "token-1")
	want(10, "token-2")
	server.Close()
	want(90, "token-2")
	if _, err := after(11); !kgo.IsRetryableBrokerErr(err) || !strings.Contains(err.Error(), "cannot get a token from "+server.URL) {
		t.Errorf("the error is %v, want one that names the endpoint and that Kafka's client retries", err)
	}
}

func TestOnlyAnEndpointThatRefusesTheSecretInBothPlacesHasRefusedIt(t *testing.T) {
	const ok, refuses, unavailable = http.StatusOK, http.StatusUnauthorized, http.StatusServiceUnavailable
	for _, c := range []struct {
		header, body int // the answers to a secret that is there
		want         string
	}{
		{ok, refuses, "a token"},
		{refuses, ok, "a token"},
		{unavailable, ok, "a token"},
		{unavailable, refuses, "another try"},
		{refuses, unavailable, "another try"},
		{refuses, refuses, "a refusal"},
	} {
		t.Run(fmt.Sprint(c.header, c.body), func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				status := c.header
				if r.FormValue("client_secret") != "" {
					status = c.body
				}
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(status)
				fmt.Fprint(w, `{"access_token":"token"}`)
			}))
			defer server.Close()
			e, err := newEndpoint(OAuth{URL: server.URL, ClientID: "shop", ClientSecret: Text("secret")})
			if err != nil {
				t.Fatal(err)
			}
			token, err := e.token(t.Context())
			var got string
			switch {
			case token == "token":
				got = "a token"
			case errors.Is(err, kerr.SaslAuthenticationFailed):
				got = "a refusal"
			case kgo.IsRetryableBrokerErr(err):
				got = "another try"
			}
			if got != c.want {
				t.Errorf("got %q and the error %v, want %s", token, err, c.want)
			}
		})
	}
}

func TestAJWTTellsItsOwnExpiry(t *testing.T) {
	jwt := "a." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":2000000000}`)) + ".b"
	if got := expiry(&oauth2.Token{AccessToken: jwt}); got.Unix() != 2000000000 {
		t.Errorf("it expires at %v", got)
	}
	if got := time.Until(expiry(&oauth2.Token{AccessToken: "opaque"})); got <= 0 || got > unknownLife {
		t.Errorf("a token that does not tell lives for %v", got)
	}
}
