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
		if _, err := r.Writer(9); err == nil {
			t.Fatal("an unknown id gave a schema")
		}
	}
	if n := requests.Load(); n > records/10 {
		t.Errorf("%d records cost %d requests", records, n)
	}

	server.SeedSchema("late", 1, 9, sr.Schema{Schema: `"string"`})
	m, _ := r.misses.Get(9)
	m.at = m.at.Add(-missLife)
	r.misses.Put(9, m)
	if w, err := r.Writer(9); err != nil || w.Text != `"string"` {
		t.Errorf("once the registry has the id, got %v, %v", w, err)
	}
}
