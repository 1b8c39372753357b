//go:build integration && unix

package clickhouse_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// through returns a DSN whose requests pass edit on their way to the server. For nil it answers 502.
func (s *scene) through(edit func(query string, body []byte) []byte) string {
	host := fmt.Sprint("127.0.0.1:", s.db.Port)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err == nil {
			body = edit(r.URL.RawQuery, body)
		}
		if err != nil || body == nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		forward.ServeHTTP(w, r)
	}))
	s.t.Cleanup(proxy.Close)
	return strings.Replace(s.options.DSN, host, proxy.Listener.Addr().String(), 1)
}

// A stray is a request that is still on its way when its sender has given up.
type stray struct {
	scene *scene
	query string
	body  []byte
}

// strand runs an owner up to its first statement with a prefix, which stays on the way.
// The owner never hears from the server again, and is stopped.
func (s *scene) strand(prefix string, own func(dsn string) (stop func())) *stray {
	s.t.Helper()
	var caught atomic.Pointer[stray]
	var asked atomic.Bool
	stop := own(s.through(func(query string, body []byte) []byte {
		if bytes.HasPrefix(body, []byte(prefix)) {
			caught.CompareAndSwap(nil, &stray{s, query, body})
		}
		if caught.Load() != nil {
			asked.Store(true)
			return nil
		}
		return body
	}))
	kafkatest.Eventually(s.t, "the owner sends "+prefix, asked.Load)
	stop()
	return caught.Load()
}

// own starts a sink with a DSN.
func (s *scene) own(dsn string) (stop func()) {
	defer func(direct string) { s.options.DSN = direct }(s.options.DSN)
	s.options.DSN = dsn
	return s.start().stop
}

// arrive delivers the request. Nobody is left to hear the answer.
func (r *stray) arrive() { r.send(r.query, bytes.NewReader(r.body)) }

// begin delivers all but the last byte, and returns once the server is running the statement.
func (r *stray) begin() (finish func()) {
	rest, writer := io.Pipe()
	r.scene.t.Cleanup(func() { writer.Close() })
	answered, last := make(chan struct{}), len(r.body)-1
	go func() {
		defer close(answered)
		// The server waits for this much before it looks at the statement.
		r.send(r.query+"&max_query_size=2000", io.MultiReader(bytes.NewReader(r.body[:last]), rest))
	}()
	kafkatest.Eventually(r.scene.t, "the server runs the insert", func() bool {
		return len(r.scene.db.Texts("SELECT 1 FROM system.processes WHERE query_kind = 'Insert'")) > 0
	})
	return func() {
		_, _ = writer.Write(r.body[last:]) // the table shows whether it arrived
		writer.Close()
		<-answered
	}
}

func (r *stray) send(query string, body io.Reader) string {
	response, err := http.Post(fmt.Sprintf("http://admin:%s@127.0.0.1:%d/?%s", dbtest.ClickHousePassword, r.scene.db.Port, query), "", body)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body) // it is only looked through
	return string(answer)
}
