package schemaregistry_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/internal/serdetest"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

func TestRegistryUnavailableAndBack(t *testing.T) {
	for _, status := range []int64{408, 429, 500, 503} {
		f := serdetest.NewRegistry(t)
		s, src := serdetest.Keys(avro.Of[string](f.Client), "t"), f.Produce(`{"type":"string","by":"another"}`, "a")

		f.Status.Store(status)
		serdetest.Unavailable(t, serdetest.Check(t, s), f.Server.URL(), fmt.Sprint("HTTP ", status))
		serdetest.Unavailable(t, serdetest.ErrOf(s.Decode(src)), "schema id 1")
		serdetest.Unavailable(t, serdetest.ErrOf(s.Append(nil, "a")), `"t-key"`)

		f.Status.Store(0)
		serdetest.NoError(t, serdetest.Check(t, s))
		serdetest.Equal(t, serdetest.Decode(t, s, src), "a")
		own := serdetest.Encode(t, s, "b")

		f.Status.Store(status)
		serdetest.Equal(t, serdetest.Decode(t, s, src), "a")
		serdetest.Equal(t, serdetest.Decode(t, s, own), "b")
		serdetest.Equal(t, serdetest.Encode(t, s, "b"), own)
	}
}

// hold makes the registry answer nothing until the returned channel is closed.
func hold(f *serdetest.Registry) chan struct{} {
	release := make(chan struct{})
	f.Server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		select {
		case <-release:
		case <-r.Context().Done():
		}
		return false
	})
	return release
}

func TestSilentRegistryTimesOut(t *testing.T) {
	f := serdetest.NewRegistry(t, schemaregistry.Timeout(20*time.Millisecond))
	defer close(hold(f))
	s := serdetest.Keys(avro.Of[string](f.Client), "t")

	serdetest.Unavailable(t, serdetest.Check(t, s), f.Server.URL())
	serdetest.Unavailable(t, serdetest.ErrOf(s.Append(nil, "a")), "deadline")
	serdetest.Unavailable(t, serdetest.ErrOf(s.Decode([]byte{0, 0, 0, 0, 1, 0})), "deadline")
}

func TestCheckHonoursItsContext(t *testing.T) {
	f := serdetest.NewRegistry(t)
	ctx, cancel := context.WithCancel(t.Context())
	f.Server.Intercept(func(http.ResponseWriter, *http.Request) bool { cancel(); return false })
	defer close(hold(f))

	if err := avro.Of[string](f.Client).(serde.Checker).Check(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("Check = %v, want context.Canceled", err)
	}
}

func TestConcurrentAskersShareOneRequest(t *testing.T) {
	f := serdetest.NewRegistry(t)
	src := f.Produce(`"string"`, "a")
	release := hold(f)

	var started, done sync.WaitGroup
	for range 16 {
		s := avro.Of[string](f.Client)
		started.Add(1)
		done.Go(func() {
			started.Done()
			serdetest.Equal(t, serdetest.ErrOf(s.Decode(src)), nil)
		})
	}
	started.Wait()
	close(release)
	done.Wait()
	serdetest.Equal(t, f.Requests.Load(), 1)
}

func TestRefusalsAreNotWaitedOut(t *testing.T) {
	for status, fix := range map[int64]string{401: "wants valid credentials", 403: "grant", 404: "port and path", 200: "port and path"} {
		f := serdetest.NewRegistry(t)
		f.Status.Store(status)
		s := serdetest.Keys(avro.Of[string](f.Client), "t")
		serdetest.Misconfigured(t, serdetest.Check(t, s), f.Server.URL(), fix)
		serdetest.Misconfigured(t, serdetest.ErrOf(s.Append(nil, "a")), fix)
		serdetest.Misconfigured(t, serdetest.ErrOf(s.Decode([]byte{0, 0, 0, 0, 1, 0})), fix)
	}
}

func TestNoAutoRegisterUsesOnlyWhatIsThere(t *testing.T) {
	f := serdetest.NewRegistry(t, schemaregistry.NoAutoRegister())
	s := serdetest.Keys(avro.Of[string](f.Client), "t")
	serdetest.Misconfigured(t, serdetest.ErrOf(s.Append(nil, "a")), `"t-key"`, "schemaregistry.NoAutoRegister", `\"string\"`)
	serdetest.Equal(t, f.Server.SubjectExists("t-key"), false)

	f.Server.SeedSchema("t-key", 1, 8, sr.Schema{Schema: `"long"`})
	serdetest.Misconfigured(t, serdetest.ErrOf(s.Append(nil, "a")), "auto-registration is off")

	f.Server.SeedSchema("t-key", 2, 9, sr.Schema{Schema: `"string"`})
	serdetest.Equal(t, string(serdetest.Encode(t, s, "a")), "\x00\x00\x00\x00\x09\x02a")
}

func TestReadOnlyRegistryServesTheSchemasItHas(t *testing.T) {
	f := serdetest.NewRegistry(t)
	f.Server.SeedSchema("t-key", 1, 9, sr.Schema{Schema: `"string"`})
	serdetest.NoError(t, f.Server.SetMode("t-key", sr.ModeReadOnly))

	serdetest.Equal(t, string(serdetest.Encode(t, serdetest.Keys(avro.Of[string](f.Client), "t"), "a")), "\x00\x00\x00\x00\x09\x02a")
	serdetest.Misconfigured(t, serdetest.ErrOf(serdetest.Keys(avro.Of[int64](f.Client), "t").Append(nil, 1)), "read-only")
}

func TestSchemaThatTheSubjectRefusesIsExplained(t *testing.T) {
	f := serdetest.NewRegistry(t)
	f.Server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/subjects/t-key/versions" {
			return false
		}
		http.Error(w, `{"error_code":409,"message":"TYPE_MISMATCH"}`, http.StatusConflict)
		return true
	})
	serdetest.Misconfigured(t, serdetest.ErrOf(serdetest.Keys(avro.Of[string](f.Client), "t").Append(nil, "a")), `"t-key"`, "TYPE_MISMATCH", "compatibility level")
}

func TestOwnClientCarriesItsCredentials(t *testing.T) {
	server := srfake.New(srfake.WithAuth("Bearer token"))
	defer server.Close()
	client, err := sr.NewClient(sr.URLs(server.URL()), sr.BearerToken("token"))
	serdetest.NoError(t, err)
	serdetest.NoError(t, serdetest.Check(t, avro.Of[string](schemaregistry.New(client))))
}

func TestOnlyTheSerdesOwnFaultsAreMisconfigurations(t *testing.T) {
	f := serdetest.NewRegistry(t)
	serdetest.Misconfigured(t, serdetest.ErrOf(avro.Of[string](nil).Decode([]byte{0})), "no registry")
	serdetest.Misconfigured(t, serdetest.ErrOf(avro.Of[string](f.Client).Append(nil, "a")), "no topic")
	serdetest.Misconfigured(t, serdetest.ErrOf(serdetest.Keys(avro.Of[map[string]int](f.Client), "t").Append(nil, nil)), "cannot be a key")
	for _, src := range [][]byte{{1}, {0, 0, 0, 0, 99, 0}, f.Produce(`"long"`, 1), f.Raw(`"string"`, []byte{9})} {
		if err := serdetest.ErrOf(avro.Of[string](f.Client).Decode(src)); err == nil || errors.Is(err, serde.ErrMisconfigured) {
			t.Errorf("the record %q gave %v, want an error of its own", src, err)
		}
	}
}
