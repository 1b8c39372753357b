package access_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// An issuer is a token endpoint for the client "shop" and the scope "kafka".
type issuer struct {
	url    string
	issued atomic.Int64
	status atomic.Int64 // if not 0, the answer to everything
}

func newIssuer(t *testing.T, authority kafkatest.Certificate, life time.Duration, token func(expires time.Time) string) *issuer {
	t.Helper()
	i := &issuer{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		id, secret, _ := r.BasicAuth()
		secret, _ = url.QueryUnescape(secret)
		switch {
		case i.status.Load() != 0:
			w.WriteHeader(int(i.status.Load()))
		case id != "shop" || secret != password || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "kafka":
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, secret+r.FormValue("client_secret"))
		default:
			i.issued.Add(1)
			// The JWT outlasts expires_in, since the tests' broker allows no clock skew and may get to a login late.
			fmt.Fprintf(w, `{"access_token":%q,"expires_in":%d}`, token(time.Now().Add(life+6*time.Second)), int(life.Seconds()))
		}
	}))
	server.TLS, server.Config.ErrorLog = authority.Issue(t, "issuer").ServerConfig(), log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	i.url = server.URL + "/token"
	return i
}

// oauthLines are the properties with which a client asks an issuer.
func oauthLines(i *issuer, ca, secret string) string {
	return fmt.Sprintf("sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=%s\n"+
		"sasl.jaas.config=%s required clientId='shop' clientSecret='%s' scope='kafka' ssl.truststore.location='%s';", i.url, oauthModule, secret, ca)
}
