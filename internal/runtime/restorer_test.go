package runtime

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/state"
)

func TestAReplayThatOutlastsItsTombstonesGoesNoFurther(t *testing.T) {
	db, err := state.Open(state.Options{Dir: t.TempDir(), Memory: 32 << 20, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	slow := &changelog{end: 10, tombstones: time.Hour}
	if slow.store, err = db.Store("rows", 0); err != nil {
		t.Fatal(err)
	}
	fetch := func(offset int64, written time.Time) error {
		return slow.apply(kafka.Batch{Records: []*kgo.Record{{Key: []byte("k"), Value: []byte("v"), Offset: offset, Timestamp: written}}})
	}
	slow.replaying = time.Now().Add(-59 * time.Minute)
	if err := fetch(0, time.Now()); err != nil || time.Since(slow.replaying) > 30*time.Minute {
		t.Fatalf("after a fresh record it counts as behind since %v, with error %v", slow.replaying, err)
	}
	slow.replaying = slow.replaying.Add(-2 * time.Hour)
	if err := fetch(9, time.Now()); err == nil || !strings.Contains(err.Error(), "delete.retention.ms") || slow.next.Load() != 1 {
		t.Errorf("the store is at offset %d, with error %v", slow.next.Load(), err)
	}
}
