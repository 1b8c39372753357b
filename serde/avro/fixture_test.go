package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"go.uber.org/goleak"

	"github.com/weirstreams/weir/serde"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type Child struct {
	ChildID    string  `avro:"childId"`
	ParentID   *string `avro:"parentId"`
	OtherValue string  `avro:"otherValue"`
}

type Parent struct {
	ParentID string  `avro:"parentId"`
	Name     string  `avro:"name"`
	Children []Child `avro:"children"`
}

type record = map[string]any

var (
	childFile  = SchemaFile("testdata/child.avsc")
	parentFile = SchemaFile("testdata/parent.avsc")

	child = Child{ChildID: "child-0000042", ParentID: new("parent-000007"), OtherValue: strings.Repeat("v", 36)}
)

func family(children int) Parent {
	p := Parent{ParentID: "parent-000007", Name: "seven"}
	for range children {
		p.Children = append(p.Children, child)
	}
	return p
}

// A fixture is a fake registry that counts its requests and can be made to fail.
type fixture struct {
	testing.TB
	server   *srfake.Registry
	registry *Registry
	requests atomic.Int64
	status   atomic.Int64 // if not zero, the answer to every request
	subjects int
}

func newFixture(t testing.TB, opts ...RegistryOption) *fixture {
	t.Helper()
	f := &fixture{TB: t, server: srfake.New()}
	t.Cleanup(f.server.Close)
	f.server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		f.requests.Add(1)
		status := int(f.status.Load())
		if status != 0 {
			http.Error(w, http.StatusText(status), status)
		}
		return status != 0
	})
	f.registry = connect(t, f.server.URL(), opts...)
	return f
}

func connect(t testing.TB, url string, opts ...RegistryOption) *Registry {
	t.Helper()
	r, err := Connect(url, opts...)
	noError(t, err)
	return r
}

// header registers a schema as another producer would, and returns what its
// records start with.
func (f *fixture) header(s sr.Schema) []byte {
	f.Helper()
	f.subjects++
	id, _, err := f.server.RegisterSchema(fmt.Sprint("other-", f.subjects), s)
	noError(f, err)
	return binary.BigEndian.AppendUint32([]byte{0}, uint32(id))
}

func (f *fixture) raw(schema string, body []byte) []byte {
	f.Helper()
	return append(f.header(sr.Schema{Schema: schema}), body...)
}

// produce returns a record that goavro wrote.
func (f *fixture) produce(schema string, native any) []byte {
	f.Helper()
	c, err := goavro.NewCodec(schema)
	noError(f, err)
	out, err := c.BinaryFromNative(f.raw(schema, nil), native)
	noError(f, err)
	return out
}

// consume reads a record with goavro and the schema that the record names.
func (f *fixture) consume(src []byte) any {
	f.Helper()
	s, err := f.registry.client.SchemaByID(f.Context(), int(binary.BigEndian.Uint32(src[1:])))
	noError(f, err)
	c, err := goavro.NewCodec(s.Schema)
	noError(f, err)
	native, rest, err := c.NativeFromBinary(src[5:])
	noError(f, err)
	equal(f, len(rest), 0)
	return native
}

func recordSchema(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func values[T any](s serde.Serde[T], topic string) serde.Serde[T] {
	return s.(serde.Binder[T]).Bind(serde.Binding{Topic: topic})
}

func keys[T any](s serde.Serde[T], topic string) serde.Serde[T] {
	return s.(serde.Binder[T]).Bind(serde.Binding{Topic: topic, Key: true})
}

func check[T any](t testing.TB, s serde.Serde[T]) error { return s.(serde.Checker).Check(t.Context()) }

func encode[T any](t testing.TB, s serde.Serde[T], v T) []byte {
	t.Helper()
	out, err := s.Append(nil, v)
	noError(t, err)
	return out
}

func decode[T any](t testing.TB, s serde.Serde[T], src []byte) T {
	t.Helper()
	v, err := s.Decode(src)
	noError(t, err)
	return v
}

func errOf[T any](_ T, err error) error { return err }

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v\nwant %#v", got, want)
	}
}

// permanent checks for an error that an app would not wait out.
func permanent(t testing.TB, err error, words ...string) {
	t.Helper()
	mentions(t, err, words...)
	if errors.Is(err, serde.ErrUnavailable) {
		t.Errorf("%q wraps ErrUnavailable", err)
	}
}

// misconfigured checks for an error that no failure policy would skip.
func misconfigured(t testing.TB, err error, words ...string) {
	t.Helper()
	permanent(t, err, words...)
	if !errors.Is(err, serde.ErrMisconfigured) {
		t.Errorf("%q does not wrap ErrMisconfigured", err)
	}
}

func unavailable(t testing.TB, err error, words ...string) {
	t.Helper()
	mentions(t, err, words...)
	if !errors.Is(err, serde.ErrUnavailable) {
		t.Errorf("%q does not wrap ErrUnavailable", err)
	}
}

func mentions(t testing.TB, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", words)
	}
	t.Log(err)
	for _, w := range words {
		if !strings.Contains(err.Error(), w) {
			t.Errorf("%q does not mention %q", err, w)
		}
	}
}
