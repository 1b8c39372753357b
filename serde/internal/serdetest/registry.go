package serdetest

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirstreams/weir/serde/schemaregistry"
)

// A Registry is a fake registry that counts its requests and can be made to fail.
type Registry struct {
	testing.TB
	Server   *srfake.Registry
	Client   *schemaregistry.Client
	Requests atomic.Int64
	Status   atomic.Int64 // if not zero, the answer to every request
	subjects int
}

// NewRegistry starts one for the time of a test. Its Client believes "not found" at once.
func NewRegistry(t testing.TB, opts ...schemaregistry.Option) *Registry {
	t.Helper()
	f := &Registry{TB: t, Server: srfake.New()}
	t.Cleanup(f.Server.Close)
	f.Server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		f.Requests.Add(1)
		status := int(f.Status.Load())
		if status != 0 {
			http.Error(w, http.StatusText(status), status)
		}
		return status != 0
	})
	f.Client = Connect(t, f.Server.URL(), append([]schemaregistry.Option{schemaregistry.ReplicaLag(0)}, opts...)...)
	return f
}

// Connect fails the test on an error.
func Connect(t testing.TB, url string, opts ...schemaregistry.Option) *schemaregistry.Client {
	t.Helper()
	r, err := schemaregistry.Connect(url, opts...)
	NoError(t, err)
	return r
}

// Header registers a schema as another producer would, and returns what its
// records start with.
func (f *Registry) Header(s sr.Schema) []byte {
	f.Helper()
	f.subjects++
	id, _, err := f.Server.RegisterSchema(fmt.Sprint("other-", f.subjects), s)
	NoError(f, err)
	return binary.BigEndian.AppendUint32([]byte{0}, uint32(id))
}

// Raw returns a record with an Avro schema and any body.
func (f *Registry) Raw(schema string, body []byte) []byte {
	f.Helper()
	return append(f.Header(sr.Schema{Schema: schema}), body...)
}

// Produce returns a record that goavro wrote.
func (f *Registry) Produce(schema string, native any) []byte {
	f.Helper()
	c, err := goavro.NewCodec(schema)
	NoError(f, err)
	out, err := c.BinaryFromNative(f.Raw(schema, nil), native)
	NoError(f, err)
	return out
}
