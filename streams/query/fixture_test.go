package query_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/internal/testing/leakcheck"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/query"
	"github.com/weirstreams/weir/topology"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

// A fixture is one app's cluster and settings.
type fixture struct {
	*kafkatest.Cluster
	t       *testing.T
	config  streams.Config
	queries query.Config
}

func setup(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{Cluster: newCluster(t), t: t}
	f.config = streams.Config{AppID: f.Prefix + "app", Brokers: f.Brokers, StartTimeout: time.Minute, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
	f.queries.Timeout = time.Minute
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) registry() *schemaregistry.Client {
	registry, err := schemaregistry.Connect(f.RegistryURL)
	f.check(err)
	return registry
}

// An input is a topic that a test writes.
type input[K, V any] struct {
	topology.Topic[K, V]
	f      *fixture
	keys   serde.Serde[K]
	values serde.Serde[V]
	client *kgo.Client
}

func newInput[K, V any](f *fixture, name string, partitions int, keys serde.Serde[K], values serde.Serde[V], opts ...topology.TopicOption) *input[K, V] {
	name = f.CreateTopic(f.t, name, partitions)
	in := &input[K, V]{topology.NewTopic(name, keys, values, opts...), f, keys, values, f.Client}
	if binder, ok := keys.(serde.Binder[K]); ok {
		in.keys = binder.Bind(serde.Binding{Topic: name, Key: true})
	}
	return in
}

func textInput(f *fixture, name string, partitions int) *input[string, string] {
	return newInput(f, name, partitions, serde.String(), serde.String())
}

// placedBy has the input's producer choose partitions in a way of its own.
func (in *input[K, V]) placedBy(place func(key []byte, partitions int) int) *input[K, V] {
	client, err := kgo.NewClient(kgo.SeedBrokers(in.f.Brokers...), kgo.RecordPartitioner(kgo.StickyKeyPartitioner(place)))
	in.f.check(err)
	in.f.t.Cleanup(client.Close)
	other := *in
	other.client = client
	return &other
}

func (in *input[K, V]) record(key K, value V) *kgo.Record {
	k, err := in.keys.Append([]byte{}, key)
	in.f.check(err)
	v, err := in.values.Append([]byte{}, value)
	in.f.check(err)
	return &kgo.Record{Topic: in.Name(), Key: k, Value: v}
}

func (in *input[K, V]) produce(records ...*kgo.Record) {
	in.f.check(in.client.ProduceSync(in.f.t.Context(), records...).FirstErr())
}

func (in *input[K, V]) send(value V, keys ...K) { in.sendAt(time.Now(), value, keys...) }

func (in *input[K, V]) sendAt(at time.Time, value V, keys ...K) {
	var records []*kgo.Record
	for _, key := range keys {
		records = append(records, in.record(key, value))
		records[len(records)-1].Timestamp = at
	}
	in.produce(records...)
}

func (in *input[K, V]) remove(key K) {
	r := in.record(key, *new(V))
	r.Value = nil
	in.produce(r)
}

// A node is an instance with a disk, an HTTP server and a line to Kafka of its own.
type node struct {
	*streams.App
	f      *fixture
	name   string
	server *httptest.Server
	served []query.Served
	route  atomic.Pointer[http.Handler]
	line   line
	stop   func()
}

func (f *fixture) node(name string, define func(*topology.Builder)) *node {
	f.t.Helper()
	n := &node{f: f, name: name}
	n.route.Store(new(http.NotFoundHandler()))
	mux := http.NewServeMux()
	mux.HandleFunc("/inner/tables/", func(w http.ResponseWriter, r *http.Request) { (*n.route.Load()).ServeHTTP(w, r) })
	n.server = httptest.NewServer(mux)
	f.t.Cleanup(n.server.Close)

	b := topology.New()
	define(b)
	plan, err := b.Build()
	f.check(err)
	config := f.config
	config.InstanceID, config.StateDir, config.Address = name, f.t.TempDir(), n.server.URL+"/inner"
	config.ClientOptions, config.Logger = []kgo.Opt{kafkatest.WrapConns(n.line.wrap)}, config.Logger.With("node", name)
	n.App, err = streams.New(plan, config)
	f.check(err)
	return n
}

func (n *node) start() *node {
	ctx, cancel := context.WithCancel(n.f.t.Context())
	done := make(chan error, 1)
	go func() { done <- n.Run(ctx) }()
	n.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			n.f.t.Errorf("%s: %v", n.name, err)
		}
	})
	n.f.t.Cleanup(n.stop)
	return n
}

// expel spares a test the wait for the node's session to time out.
func (n *node) expel() {
	_, err := n.f.Admin.LeaveGroup(n.f.t.Context(), kadm.LeaveGroup(n.f.config.AppID).InstanceIDs(n.name))
	n.f.check(err)
}

// open returns one of the node's tables, and serves it.
func open[K, V any](n *node, name string) *query.Table[K, V] {
	n.f.t.Helper()
	table, err := query.Open[K, V](n.App, name, n.f.queries)
	n.f.check(err)
	n.served = append(n.served, table)
	route, err := query.Handler(n.served...)
	n.f.check(err)
	n.route.Store(&route)
	return table
}

func (n *node) get(path string) (code int, body string) {
	n.f.t.Helper()
	return n.do(http.MethodGet, path, nil)
}

func (n *node) do(method, path string, body io.Reader) (int, string) {
	n.f.t.Helper()
	request, err := http.NewRequestWithContext(n.f.t.Context(), method, n.server.URL+"/inner/tables/"+path, body)
	n.f.check(err)
	response, err := n.server.Client().Do(request)
	n.f.check(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	n.f.check(err)
	return response.StatusCode, strings.TrimSpace(string(text))
}

// A line can hold up a node's requests to Kafka, or its answers.
type line struct{ hold atomic.Pointer[hold] }

type hold struct {
	matches func(kmsg.Key) bool
	mention []byte
	answers bool // the requests go through
	held    atomic.Int64
	ended   context.Context
}

func (n *node) hold(answers bool, matches func(kmsg.Key) bool) (h *hold, release func()) {
	h = &hold{matches: matches, answers: answers}
	h.ended, release = context.WithCancel(n.f.t.Context())
	n.line.hold.Store(h)
	return h, release
}

func (l *line) wrap(conn net.Conn) net.Conn { return &heldConn{Conn: conn, line: l} }

type heldConn struct {
	net.Conn
	line *line
	deaf atomic.Pointer[hold]
}

func (c *heldConn) Write(request []byte) (int, error) {
	if h := c.line.hold.Load(); h != nil && bytes.Contains(request, h.mention) && h.matches(kmsg.Key(binary.BigEndian.Uint16(request[4:]))) {
		h.held.Add(1)
		if h.answers {
			c.deaf.Store(h)
		} else {
			<-h.ended.Done()
		}
	}
	return c.Conn.Write(request)
}

func (c *heldConn) Read(answer []byte) (int, error) {
	n, err := c.Conn.Read(answer)
	if h := c.deaf.Load(); h != nil {
		<-h.ended.Done()
	}
	return n, err
}

func collect[K, V any](rows iter.Seq2[topology.Pair[K, V], error]) (all []topology.Pair[K, V], err error) {
	for row, err := range rows {
		if err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, nil
}

// lastingError reads until the error, if any, is not ErrRetry.
func lastingError(f *fixture, read func() error) (err error) {
	f.t.Helper()
	kafkatest.Eventually(f.t, "a read is answered", func() bool {
		err = read()
		return !errors.Is(err, query.ErrRetry)
	})
	return err
}

func answer[T any](f *fixture, read func() (T, error)) (got T) {
	f.t.Helper()
	f.check(lastingError(f, func() (err error) {
		got, err = read()
		return err
	}))
	return got
}

// shown returns a key's value as text, or "none".
func shown[K, V any](f *fixture, t *query.Table[K, V], key K) string {
	f.t.Helper()
	return answer(f, func() (string, error) {
		if value, found, err := t.Get(f.t.Context(), key); found || err != nil {
			return fmt.Sprint(value), err
		}
		return "none", nil
	})
}

func listed[K, V any](f *fixture, rows iter.Seq2[topology.Pair[K, V], error]) []topology.Pair[K, V] {
	f.t.Helper()
	return answer(f, func() ([]topology.Pair[K, V], error) { return collect(rows) })
}

func reaches[K, V any](f *fixture, t *query.Table[K, V], key K, want string) {
	f.t.Helper()
	kafkatest.Eventually(f.t, fmt.Sprintf("key %v is %s", key, want), func() bool { return shown(f, t, key) == want })
}

func fills[K, V any](f *fixture, t *query.Table[K, V], rows int) {
	f.t.Helper()
	kafkatest.Eventually(f.t, fmt.Sprint("the table has ", rows, " rows"), func() bool { return len(listed(f, t.All(f.t.Context()))) == rows })
}

// shares waits until the instances that own some keys are these many, by each table's account.
func shares[K, V any](f *fixture, keys []K, instances int, tables ...*query.Table[K, V]) {
	f.t.Helper()
	kafkatest.Eventually(f.t, fmt.Sprint(instances, " instances share the keys"), func() bool {
		owners, distinct := map[int]string{}, map[string]bool{}
		for _, t := range tables {
			for i, key := range keys {
				owner, err := t.Owner(f.t.Context(), key)
				if err != nil || owners[i] != "" && owners[i] != owner.Instance {
					return false
				}
				owners[i], distinct[owner.Instance] = owner.Instance, true
			}
		}
		return len(distinct) == instances
	})
}

func someKeys(n int) (keys []string) {
	for i := range n {
		keys = append(keys, fmt.Sprint("k", i))
	}
	return keys
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one that says %q", err, word)
		}
	}
}
