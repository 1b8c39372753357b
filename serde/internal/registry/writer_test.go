package registry

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

func TestARunOfRecordsWithAnUnknownIDDoesNotCostARequestEach(t *testing.T) {
	const records = 10_000
	server := srfake.New()
	defer server.Close()
	var requests atomic.Int64
	server.Intercept(func(http.ResponseWriter, *http.Request) bool { requests.Add(1); return false })
	client, err := sr.NewClient(sr.URLs(server.URL()))
	if err != nil {
		t.Fatal(err)
	}
	r := New(client, Settings{})
	for range records {
		if _, err := r.Writer("", 9); err == nil {
			t.Fatal("an unknown id gave a schema")
		}
	}
	if n := requests.Load(); n > records/10 {
		t.Errorf("%d records cost %d requests", records, n)
	}

	server.SeedSchema("late", 1, 9, sr.Schema{Schema: `"string"`})
	m, _ := r.writers.misses.byName.Get(name{id: 9})
	m.at = m.at.Add(-missLife)
	r.writers.misses.byName.Put(name{id: 9}, m)
	if w, err := r.Writer("", 9); err != nil || w.Text != `"string"` {
		t.Errorf("once the registry has the id, got %v, %v", w, err)
	}
}

func TestOnlyTheFirstOfManyFarIDsIsWaitedFor(t *testing.T) {
	var m misses
	m.found(100_001)
	far, another, near := name{id: 0x41424344}, name{id: 0x41424345}, name{id: 100_002}
	if !m.worthWaiting(far) {
		t.Error("the first far id is not waited for")
	}
	m.add(far, errEmpty)
	if m.worthWaiting(another) || !m.worthWaiting(near) {
		t.Errorf("then another is waited for: %v; and a near one: %v", m.worthWaiting(another), m.worthWaiting(near))
	}
}
