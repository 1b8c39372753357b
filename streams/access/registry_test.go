package access_test

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/streams/access"
)

// A registry has no subjects, and remembers the last request.
type registry struct {
	url  string
	last atomic.Pointer[http.Request]
}

func newRegistry(t *testing.T, config *tls.Config, refuse ...http.HandlerFunc) *registry {
	t.Helper()
	r := &registry{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.last.Store(request.Clone(request.Context()))
		w.Header().Set("Connection", "close")
		if len(refuse) > 0 {
			refuse[0](w, request)
			return
		}
		fmt.Fprint(w, "[]")
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = config
	if config != nil {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *registry) wantHeader(t *testing.T, name, want string) {
	t.Helper()
	if got := r.last.Load().Header.Get(name); got != want {
		t.Errorf("%s is %q, want %q", name, got, want)
	}
}

// asker returns a function that has a serde ask the registry something.
func asker(t *testing.T, s access.Settings) func() error {
	t.Helper()
	client, err := s.RegistryClient()
	check(t, err)
	checker, _ := avro.Of[string](client).(serde.Checker)
	return func() error { return checker.Check(t.Context()) }
}

func wantLasting(t *testing.T, err error, parts ...string) {
	t.Helper()
	wantError(t, err, parts...)
	if !errors.Is(err, serde.ErrMisconfigured) || errors.Is(err, serde.ErrUnavailable) {
		t.Errorf("an app would wait for this to pass: %v", err)
	}
}

func basic(userAndPassword string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(userAndPassword))
}

func TestEachKindOfLoginReachesTheRegistry(t *testing.T) {
	authority := kafkatest.NewAuthority(t, "ca")
	ca := kafkatest.WriteFile(t, "ca.pem", authority.PEM())
	r := newRegistry(t, authority.Issue(t, "registry").ServerConfig())
	i := newIssuer(t, authority, time.Hour, func(time.Time) string { return "s3cret-issued" })
	for lines, want := range map[string]string{
		"":                              "",
		"basic.auth.user.info=a:s3cret": basic("a:s3cret"),
		"bearer.auth.token=s3cret":      "Bearer s3cret",
		"schema.registry.url=" + strings.Replace(r.url, "//", "//a:s3cret%2F,x@", 1):                                                                basic("a:s3cret/,x"),
		"security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.username=b\nsasl.password=s3cret\nbasic.auth.credentials.source=SASL_INHERIT":       basic("b:s3cret"),
		"bearer.auth.issuer.endpoint.url=" + i.url + "\nbearer.auth.client.id=shop\nbearer.auth.scope=kafka\nbearer.auth.client.secret=" + password: "Bearer s3cret-issued",
		"security.protocol=SASL_SSL\nbearer.auth.credentials.source=SASL_OAUTHBEARER_INHERIT\n" + oauthLines(i, ca, password):                       "Bearer s3cret-issued",
	} {
		check(t, asker(t, fromLines(t, "schema.registry.url="+r.url, "schema.registry.ssl.truststore.location="+ca, lines))())
		r.wantHeader(t, "Authorization", want)
	}
}

func TestConfluentsClusterAndPoolGoAsHeaders(t *testing.T) {
	r := newRegistry(t, nil)
	check(t, asker(t, fromLines(t, "schema.registry.url="+r.url, "bearer.auth.token=s3cret", "bearer.auth.logical.cluster=lsrc-1", "bearer.auth.identity.pool.id=pool-1"))())
	r.wantHeader(t, "target-sr-cluster", "lsrc-1")
	r.wantHeader(t, "Confluent-Identity-Pool-Id", "pool-1")
}

func TestAFileCanTurnOffRegistering(t *testing.T) {
	client, err := fromLines(t, "schema.registry.url="+kafkatest.Fake(t).RegistryURL, "auto.register.schemas=false").RegistryClient()
	check(t, err)
	unbound, _ := avro.Of[string](client).(serde.Binder[string])
	_, err = unbound.Bind(serde.Binding{Topic: "notes"}).Append(nil, "a")
	wantLasting(t, err, "auto-registration is off")
}

func TestAReplacedTokenIsUsedAndAMissingOneIsNot(t *testing.T) {
	r, file := newRegistry(t, nil), kafkatest.WriteFile(t, "token", "first\n")
	ask := asker(t, access.Settings{Registry: access.Registry{URL: r.url, OAuth: access.OAuth{Token: access.File(file)}}})
	check(t, ask())
	r.wantHeader(t, "Authorization", "Bearer first")
	for _, content := range []string{"\ufeffsecond\r\n", ""} {
		check(t, os.WriteFile(file, []byte(content), 0o600))
		check(t, ask())
		r.wantHeader(t, "Authorization", "Bearer second")
	}
}

func TestARefusalThatRepeatsTheCredentialsShowsNone(t *testing.T) {
	r := newRegistry(t, nil, func(w http.ResponseWriter, request *http.Request) {
		_, given, _ := request.BasicAuth()
		http.Error(w, "no entry for "+request.Header.Get("Authorization")+" "+given, http.StatusUnauthorized)
	})
	for lines, want := range map[string]string{"basic.auth.user.info=a:s3cret": "Basic [hidden] [hidden]", "bearer.auth.token=s3cret": "Bearer [hidden]"} {
		wantLasting(t, asker(t, fromLines(t, "schema.registry.url="+r.url, lines))(), "wants valid credentials", want)
	}
}

func TestCredentialsDoNotFollowARedirectToAnotherServer(t *testing.T) {
	other := newRegistry(t, nil)
	r := newRegistry(t, nil, http.RedirectHandler(other.url, http.StatusTemporaryRedirect).ServeHTTP)
	check(t, asker(t, fromLines(t, "schema.registry.url="+r.url, "bearer.auth.token=s3cret"))())
	r.wantHeader(t, "Authorization", "Bearer s3cret")
	other.wantHeader(t, "Authorization", "")
}

func TestATokenEndpointThatRefusesStopsAnAppAndOneThatIsDownDoesNot(t *testing.T) {
	authority := kafkatest.NewAuthority(t, "ca")
	i := newIssuer(t, authority, time.Hour, func(time.Time) string { return mark })
	ask := asker(t, access.Settings{Registry: access.Registry{URL: newRegistry(t, nil).url, OAuth: access.OAuth{
		URL: i.url + "?key=s3cret", ClientID: "shop", ClientSecret: access.Text("s3cret-but-wrong"), TLS: &access.TLS{CA: access.Text(authority.PEM())},
	}}})
	wantLasting(t, ask(), i.url, "invalid_client", "check the client id and secret")

	i.status.Store(http.StatusBadGateway)
	err := ask()
	wantError(t, err, i.url, "HTTP 502")
	if !errors.Is(err, serde.ErrUnavailable) {
		t.Errorf("an app would not wait for this to pass: %v", err)
	}
}

func TestContradictoryRegistrySettingsAreRefused(t *testing.T) {
	secret := access.Text(password)
	for want, r := range map[string]access.Registry{
		"URL is empty":                {},
		"move them to Registry.User":  {URL: "http://a:s3cret@registry"},
		"both a user and a bearer":    {URL: "http://registry", User: "a", Password: secret, OAuth: access.OAuth{Token: secret}},
		"needs a user and a password": {URL: "http://registry", User: "a"},
		"only an https:// URL":        {URL: "https://one,http://two", TLS: &access.TLS{CA: access.File("testdata/client.pem")}},
	} {
		_, err := access.Settings{Registry: r}.RegistryClient()
		wantError(t, err, want)
	}
}
