package query_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/query"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// ask returns the body of the first answer that is no 503.
func (n *node) ask(path string) (body string) {
	n.f.t.Helper()
	var code int
	kafkatest.Eventually(n.f.t, "the route answers", func() bool {
		code, body = n.get(path)
		return code != http.StatusServiceUnavailable
	})
	wantEqual(n.f.t, path+" "+body, code, http.StatusOK)
	return body
}

func TestKafkaTheRouteAnswersForAnyKeyAndPagesThroughRanges(t *testing.T) {
	f := setup(t)
	in := newInput(f, "in", 4, serde.Bytes(), serde.Int64())
	define := func(b *topology.Builder) {
		ktable.Materialize(ktable.Repartition(ktable.From(b, in.Topic), "moved"), "rows")
	}
	a, b := f.node("a", define), f.node("b", define)
	atA, atB := open[[]byte, int64](a, "rows"), open[[]byte, int64](b, "rows")
	code, body := a.get("rows?key=k1")
	wantEqual(t, "before Run", fmt.Sprint(code, body), `503{"error":"table \"rows\": the app is not running; try again","retry":true}`)

	const awkward = "<b>/../?&é"
	texts := slices.Sorted(slices.Values(append(someKeys(30), "", awkward)))
	var keys [][]byte
	for _, text := range texts {
		keys = append(keys, []byte(text))
	}
	in.send(7, keys...)
	a.start()
	b.start()
	fills(f, atA, len(keys))
	shares(f, keys, 2, atA, atB)
	for _, n := range []*node{a, b} {
		for _, key := range texts {
			quoted, _ := json.Marshal(key)
			wantEqual(t, "at "+n.name, n.ask("rows?key="+url.QueryEscape(key)), fmt.Sprintf(`{"rows":[{"key":%s,"value":7}]}`, quoted))
		}
	}
	wantEqual(t, "a stranger", a.ask("rows?key=nobody"), `{"rows":[]}`)
	wantEqual(t, "a range", a.ask("rows?first=k29&last=k3&limit=2"), `{"rows":[{"key":"k29","value":7},{"key":"k3","value":7}]}`)
	wantEqual(t, "a prefix", a.ask("rows?prefix=k9&stale=true"), `{"rows":[{"key":"k9","value":7}]}`)

	var paged []string
	for i, after := 0, ""; i == 0 || after != ""; i++ {
		var page struct {
			Rows []struct{ Key string }
			Next string
		}
		f.check(json.Unmarshal([]byte([]*node{a, b}[i%2].ask(fmt.Sprint("rows?limit=", 1+i, after))), &page))
		for _, row := range page.Rows {
			paged = append(paged, row.Key)
		}
		after = ""
		if page.Next != "" {
			after = "&after=" + page.Next
		}
	}
	wantEqual(t, "the pages", fmt.Sprintf("%q", paged), fmt.Sprintf("%q", texts))

	// An address that leads back to the asker makes no loop.
	b.route.Store(a.route.Load())
	code, body = a.get("rows")
	wantEqual(t, "in a circle: "+body, code, http.StatusServiceUnavailable)
	for status, want := range map[int]int{http.StatusForbidden: http.StatusBadGateway, http.StatusOK: http.StatusBadGateway, http.StatusBadGateway: http.StatusServiceUnavailable} {
		b.route.Store(new(http.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))))
		kafkatest.Eventually(t, fmt.Sprint("a peer's ", status, " gives ", want), func() bool {
			code, _ := a.get("rows")
			return code == want
		})
	}
}

func TestKafkaBadRequestsGetA4xxThatSaysWhy(t *testing.T) {
	f := setup(t)
	in := newInput(f, "in", 1, serde.Int64(), serde.String())
	n := f.node("a", func(b *topology.Builder) {
		rows := ktable.From(b, in.Topic)
		ktable.Materialize(rows, "rows")
		ktable.Materialize(rows, "secret")
	}).start()
	table := open[int64, string](n, "rows")
	in.send("v", -5)
	reaches(f, table, -5, "v")
	wantEqual(t, "a number", n.ask("rows?key=-5"), `{"rows":[{"key":-5,"value":"v"}]}`)

	for _, c := range []struct {
		method, path, body string
		code               int
		words              string
	}{
		{"GET", "secret?key=1", "", 404, `only [\"rows\"]`},
		{"POST", "secret", "{}", 404, "is served here"},
		{"GET", "", "", 404, "is served here"},
		{"DELETE", "rows?key=1", "", 405, "read-only"},
		{"GET", "rows?key=" + strings.Repeat("1", 20_000), "", 414, "over 16384 bytes"},
		{"GET", "rows?key=%zz", "", 400, "malformed"},
		{"GET", "rows?kye=1", "", 400, `no parameter \"kye\"`},
		{"GET", "rows?key=1&key=2", "", 400, "give it once"},
		{"GET", "rows?key=%3Cb%3E", "", 400, `\"\u003cb\u003e\", which is no key of type int64`},
		{"GET", "rows?key=null", "", 400, "no key of type"},
		{"GET", "rows?key=1.5", "", 400, "no key of type"},
		{"GET", "rows?key=1&first=1", "", 400, "give either"},
		{"GET", "rows?key=1&since=now", "", 400, "for the windows"},
		{"GET", "rows?prefix=1", "", 400, "has no prefixes"},
		{"GET", "rows?limit=10001", "", 400, "from 1 to 10000"},
		{"GET", "rows?limit=0", "", 400, "from 1 to 10000"},
		{"GET", "rows?stale=maybe", "", 400, "true or false"},
		{"GET", "rows?after=cAAAA", "", 400, "an earlier answer"},
		{"POST", "rows", "{", 400, "use GET"},
		{"POST", "rows", `{"format":2}`, 400, "format 2"},
		{"POST", "rows", `{"format":1,"partitions":[0,0]}`, 400, "each once"},
		{"POST", "rows", `{"format":1,"partitions":[0],"rows":1000000}`, 400, "a page may have"},
		{"POST", "rows", `{"format":1,"partitions":[0],"rows":1,"changelog":"another"}`, 503, "another app"},
	} {
		code, body := n.do(c.method, c.path, strings.NewReader(c.body))
		if code != c.code || !strings.Contains(body, c.words) {
			t.Errorf("%s %.40s: got %d %s, want %d and %s", c.method, c.path, code, body, c.code, c.words)
		}
	}

	// The answer does not wait for a body that is promised and never sent.
	for request, want := range map[string]int{"POST /inner/tables/rows": 413, "PUT /inner/tables/rows": 405} {
		conn, err := net.Dial("tcp", n.server.Listener.Addr().String())
		f.check(err)
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: a\r\nContent-Length: 2000000\r\n\r\n", request)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		f.check(err)
		wantEqual(t, request, response.StatusCode, want)
		conn.Close()
		response.Body.Close()
	}

	_, err := query.Handler(table, table)
	wantError(t, err, "two tables")
	_, err = query.Handler((*query.Table[int64, string])(nil))
	wantError(t, err, "is nil")
}
