package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
)

// sinkMetadata is that of the group's offsets. It tells tools whose they are.
type sinkMetadata struct {
	Format int    `json:"weirPostgres"`
	Table  string `json:"table"`

	// Generation is the group's, when the offset was committed.
	Generation int32 `json:"generation"`
}

// mirror copies the offsets to the group, for tools that show lag. No row depends
// on them, so a failure only leaves them for the next Write or Check.
func (w *sinkWriter) mirror(ctx context.Context, gen *feed.Generation) {
	if len(w.unmirrored) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	metadata, _ := json.Marshal(sinkMetadata{Format: 1, Table: w.Status().Tables[0].Table, Generation: gen.Number()}) // numbers and a string
	progress := make([]feed.Progress, 0, len(w.unmirrored))
	for partition := range w.unmirrored {
		progress = append(progress, feed.Progress{Partition: partition, Offset: w.claims[partition].Offset, Metadata: string(metadata)})
	}
	if err := gen.Commit(ctx, progress...); err != nil {
		w.link.Logger.Debug("the group's offsets stay behind the table's", "cause", err)
		return
	}
	clear(w.unmirrored)
}

// strayWindow is how soon checkOthers must fail again for that to be no coincidence.
const strayWindow = 5 * time.Minute

// checkOthers requires that what the other members have written in this generation is in this
// database, which it is not if theirs is a copy with the same identity. A failover behind a
// pooler can look so once, so the first failure only begins a new generation.
func (w *sinkWriter) checkOthers(ctx context.Context, gen *feed.Generation) error {
	if time.Since(w.othersChecked) < auditEvery {
		return nil
	}
	w.othersChecked = time.Now()
	others, err := gen.Others(ctx)
	if err != nil || len(others) == 0 {
		return err
	}
	reached, err := w.target.Reached(ctx) // second, since the group's offsets follow the table's
	if err != nil {
		return targetError(err)
	}
	for _, other := range others {
		var metadata sinkMetadata
		_ = json.Unmarshal([]byte(other.Metadata), &metadata) // other metadata has no generation
		if metadata.Generation != gen.Number() || other.Offset <= reached[other.Partition] {
			continue
		}
		err := fmt.Errorf("another instance of app %q has written partition %d up to offset %d, and this database has it only up to %d; "+
			"if that instance writes to a copy of the server, give it an AppID of its own", w.link.AppID, other.Partition, other.Offset, reached[other.Partition])
		if time.Since(w.strayed) < strayWindow {
			return err
		}
		w.strayed = time.Now()
		return retry.Later(err)
	}
	return nil
}
