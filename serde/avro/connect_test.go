package avro

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

func withPassword(url, password string) string {
	return strings.Replace(url, "://", "://user:"+password+"@", 1)
}

// dropConnections makes every request fail below HTTP.
func (f *fixture) dropConnections() {
	f.server.Intercept(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
}

func TestMalformedURLNamesTheForm(t *testing.T) {
	for _, url := range []string{"", " ", "http://", "ftp://host", "http//host:8081 x", "http://host:port", "host:99999", "a:1,b:2", "http://a,b"} {
		permanent(t, errOf(Connect(url)), "http://host:8081")
	}
}

func TestUsualURLFormsConnect(t *testing.T) {
	url := newFixture(t).server.URL()
	for _, form := range []string{url + "/", " " + url + "\n", strings.TrimPrefix(url, "http://")} {
		noError(t, check(t, Of[string](connect(t, form))))
	}
}

func TestSecondURLTakesOver(t *testing.T) {
	first, second := newFixture(t), newFixture(t)
	first.dropConnections()
	encode(t, keys(Of[string](connect(t, first.server.URL()+", "+second.server.URL())), "t"), "a")
	equal(t, second.server.SubjectExists("t-key"), true)
}

func TestCredentialsInTheURLAreSent(t *testing.T) {
	server := srfake.New(srfake.WithAuth("Basic " + base64.StdEncoding.EncodeToString([]byte("user:a/b,c"))))
	defer server.Close()
	noError(t, check(t, Of[string](connect(t, withPassword(server.URL(), "a%2Fb,c")))))
}

func TestPasswordNeverReachesAnError(t *testing.T) {
	hidden := func(err error) {
		t.Helper()
		mentions(t, err, "schema registry")
		if strings.Contains(err.Error(), "2718") {
			t.Errorf("the password is in %q", err)
		}
	}
	f := newFixture(t)
	for _, password := range []string{"2718/x", "x2718/x", "2718#x", "2718?x", "2718%zz", "2718 x"} {
		url := withPassword(f.server.URL(), password)
		hidden(errOf(Connect(url)))

		client, err := sr.NewClient(sr.URLs(url))
		noError(t, err)
		hidden(check(t, Of[string](NewRegistry(client))))
	}

	s := keys(Of[string](connect(t, withPassword(f.server.URL(), "2718"))), "t")
	f.status.Store(http.StatusUnauthorized)
	hidden(check(t, s))

	f.status.Store(0)
	f.dropConnections()
	for _, err := range []error{check(t, s), errOf(s.Append(nil, "a")), errOf(s.Decode([]byte{0, 0, 0, 0, 1, 0}))} {
		unavailable(t, err, f.server.URL(), "running")
		hidden(err)
	}
}
