package schemaregistry_test

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/internal/serdetest"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

func withPassword(url, password string) string {
	return strings.Replace(url, "://", "://user:"+password+"@", 1)
}

// dropConnections makes every request fail below HTTP.
func dropConnections(f *serdetest.Registry) {
	f.Server.Intercept(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
}

func TestMalformedURLNamesTheForm(t *testing.T) {
	for _, url := range []string{"", " ", "http://", "ftp://host", "http//host:8081 x", "http://host:port", "host:99999", "a:1,b:2", "http://a,b"} {
		serdetest.Permanent(t, serdetest.ErrOf(schemaregistry.Connect(url)), "http://host:8081")
	}
}

func TestUsualURLFormsConnect(t *testing.T) {
	url := serdetest.NewRegistry(t).Server.URL()
	for _, form := range []string{url + "/", " " + url + "\n", strings.TrimPrefix(url, "http://")} {
		serdetest.NoError(t, serdetest.Check(t, avro.Of[string](serdetest.Connect(t, form))))
	}
}

func TestSecondURLTakesOver(t *testing.T) {
	first, second := serdetest.NewRegistry(t), serdetest.NewRegistry(t)
	dropConnections(first)
	serdetest.Encode(t, serdetest.Keys(avro.Of[string](serdetest.Connect(t, first.Server.URL()+", "+second.Server.URL())), "t"), "a")
	serdetest.Equal(t, second.Server.SubjectExists("t-key"), true)
}

func TestCredentialsInTheURLAreSent(t *testing.T) {
	server := srfake.New(srfake.WithAuth("Basic " + base64.StdEncoding.EncodeToString([]byte("user:a/b,c"))))
	defer server.Close()
	serdetest.NoError(t, serdetest.Check(t, avro.Of[string](serdetest.Connect(t, withPassword(server.URL(), "a%2Fb,c")))))
}

func TestPasswordNeverReachesAnError(t *testing.T) {
	hidden := func(err error) {
		t.Helper()
		serdetest.Mentions(t, err, "schema registry")
		if strings.Contains(err.Error(), "2718") {
			t.Errorf("the password is in %q", err)
		}
	}
	f := serdetest.NewRegistry(t)
	for _, password := range []string{"2718/x", "x2718/x", "2718#x", "2718?x", "2718%zz", "2718 x"} {
		url := withPassword(f.Server.URL(), password)
		hidden(serdetest.ErrOf(schemaregistry.Connect(url)))

		client, err := sr.NewClient(sr.URLs(url))
		serdetest.NoError(t, err)
		hidden(serdetest.Check(t, avro.Of[string](schemaregistry.New(client))))
	}

	s := serdetest.Keys(avro.Of[string](serdetest.Connect(t, withPassword(f.Server.URL(), "2718"))), "t")
	f.Status.Store(http.StatusUnauthorized)
	hidden(serdetest.Check(t, s))

	f.Status.Store(0)
	dropConnections(f)
	for _, err := range []error{serdetest.Check(t, s), serdetest.ErrOf(s.Append(nil, "a")), serdetest.ErrOf(s.Decode([]byte{0, 0, 0, 0, 1, 0}))} {
		serdetest.Unavailable(t, err, f.Server.URL(), "running")
		hidden(err)
	}
}
