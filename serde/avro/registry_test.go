package avro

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
)

func TestRegistryAwayAndBack(t *testing.T) {
	for _, status := range []int64{408, 429, 500, 503} {
		f := newFixture(t)
		s, src := keys(Of[string](f.registry), "t"), f.produce(`{"type":"string","by":"another"}`, "a")

		f.status.Store(status)
		unavailable(t, check(t, s), f.server.URL(), fmt.Sprint("HTTP ", status))
		unavailable(t, errOf(s.Decode(src)), "schema id 1")
		unavailable(t, errOf(s.Append(nil, "a")), `"t-key"`)

		f.status.Store(0)
		noError(t, check(t, s))
		equal(t, decode(t, s, src), "a")
		own := encode(t, s, "b")

		f.status.Store(status)
		equal(t, decode(t, s, src), "a")
		equal(t, decode(t, s, own), "b")
		equal(t, encode(t, s, "b"), own)
	}
}

// hold makes the registry answer nothing until the returned channel is closed.
func (f *fixture) hold() chan struct{} {
	release := make(chan struct{})
	f.server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		select {
		case <-release:
		case <-r.Context().Done():
		}
		return false
	})
	return release
}

func TestSilentRegistryTimesOut(t *testing.T) {
	f := newFixture(t)
	defer close(f.hold())
	f.registry.timeout = 20 * time.Millisecond
	s := keys(Of[string](f.registry), "t")

	unavailable(t, check(t, s), f.server.URL())
	unavailable(t, errOf(s.Append(nil, "a")), "deadline")
	unavailable(t, errOf(s.Decode([]byte{0, 0, 0, 0, 1, 0})), "deadline")
}

func TestCheckHonoursItsContext(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	f.server.Intercept(func(http.ResponseWriter, *http.Request) bool { cancel(); return false })
	defer close(f.hold())

	if err := Of[string](f.registry).(serde.Checker).Check(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("Check = %v, want context.Canceled", err)
	}
}

func TestConcurrentAskersShareOneRequest(t *testing.T) {
	f := newFixture(t)
	src := f.produce(`"string"`, "a")
	release := f.hold()

	var started, done sync.WaitGroup
	for range 16 {
		s := Of[string](f.registry)
		started.Add(1)
		done.Go(func() {
			started.Done()
			equal(t, errOf(s.Decode(src)), nil)
		})
	}
	started.Wait()
	close(release)
	done.Wait()
	equal(t, f.requests.Load(), 1)
}

func TestRefusalsAreNotWaitedOut(t *testing.T) {
	for status, fix := range map[int64]string{401: "sr.BasicAuth", 403: "grant", 404: "port and path", 200: "port and path"} {
		f := newFixture(t)
		f.status.Store(status)
		s := keys(Of[string](f.registry), "t")
		misconfigured(t, check(t, s), f.server.URL(), fix)
		misconfigured(t, errOf(s.Append(nil, "a")), fix)
		misconfigured(t, errOf(s.Decode([]byte{0, 0, 0, 0, 1, 0})), fix)
	}
}

func TestNoAutoRegisterUsesOnlyWhatIsThere(t *testing.T) {
	f := newFixture(t, NoAutoRegister())
	s := keys(Of[string](f.registry), "t")
	misconfigured(t, errOf(s.Append(nil, "a")), `"t-key"`, "avro.NoAutoRegister", `"string"`)
	equal(t, f.server.SubjectExists("t-key"), false)

	f.server.SeedSchema("t-key", 1, 8, sr.Schema{Schema: `"long"`})
	misconfigured(t, errOf(s.Append(nil, "a")), "auto-registration is off")

	f.server.SeedSchema("t-key", 2, 9, sr.Schema{Schema: `"string"`})
	equal(t, string(encode(t, s, "a")), "\x00\x00\x00\x00\x09\x02a")
}

func TestReadOnlyRegistryServesTheSchemasItHas(t *testing.T) {
	f := newFixture(t)
	f.server.SeedSchema("t-key", 1, 9, sr.Schema{Schema: `"string"`})
	noError(t, f.server.SetMode("t-key", sr.ModeReadOnly))

	equal(t, string(encode(t, keys(Of[string](f.registry), "t"), "a")), "\x00\x00\x00\x00\x09\x02a")
	misconfigured(t, errOf(keys(Of[int64](f.registry), "t").Append(nil, 1)), "read-only")
}

func TestSchemaThatTheSubjectRefusesIsExplained(t *testing.T) {
	f := newFixture(t)
	f.server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/subjects/t-key/versions" {
			return false
		}
		http.Error(w, `{"error_code":409,"message":"TYPE_MISMATCH"}`, http.StatusConflict)
		return true
	})
	misconfigured(t, errOf(keys(Of[string](f.registry), "t").Append(nil, "a")), `"t-key"`, "TYPE_MISMATCH", "compatibility level")
}

func TestOwnClientCarriesItsCredentials(t *testing.T) {
	server := srfake.New(srfake.WithAuth("Bearer token"))
	defer server.Close()
	client, err := sr.NewClient(sr.URLs(server.URL()), sr.BearerToken("token"))
	noError(t, err)
	noError(t, check(t, Of[string](NewRegistry(client))))
}

func TestOnlyTheSerdesOwnFaultsAreMisconfigurations(t *testing.T) {
	f := newFixture(t)
	misconfigured(t, errOf(Of[string](nil).Decode([]byte{0})), "no registry")
	misconfigured(t, errOf(Of[string](f.registry).Append(nil, "a")), "no topic")
	misconfigured(t, errOf(keys(Of[map[string]int](f.registry), "t").Append(nil, nil)), "cannot be a key")
	for _, src := range [][]byte{{1}, {0, 0, 0, 0, 99, 0}, f.produce(`"long"`, 1), f.raw(`"string"`, []byte{9})} {
		if err := errOf(Of[string](f.registry).Decode(src)); err == nil || errors.Is(err, serde.ErrMisconfigured) {
			t.Errorf("the record %q gave %v, want an error of its own", src, err)
		}
	}
}

func TestARunOfRecordsWithAnUnknownIDDoesNotCostARequestEach(t *testing.T) {
	const records = 10_000
	f := newFixture(t)
	s, src := Of[string](f.registry), []byte("\x00\x00\x00\x00\x09\x02a")
	for range records {
		equal(t, errOf(s.Decode(src)) != nil, true)
	}
	if n := f.requests.Load(); n > records/10 {
		t.Errorf("%d records cost %d requests", records, n)
	}

	f.server.SeedSchema("late", 1, 9, sr.Schema{Schema: `"string"`})
	m, _ := f.registry.misses.get(9)
	m.at = m.at.Add(-missLife)
	f.registry.misses.put(9, m)
	equal(t, decode(t, s, src), "a")
}
