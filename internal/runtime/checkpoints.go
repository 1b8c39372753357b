package runtime

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/weirstreams/weir/internal/kafka/meta"
)

// A checkpointReader reads the meta topic, which has the checkpoints of all the tasks.
type checkpointReader struct {
	*env
	meta meta.Reader
	next atomic.Int64 // how far it has read
}

func newCheckpointReader(e *env) *checkpointReader {
	return &checkpointReader{env: e, meta: meta.Reader{Topic: meta.Topic(e.AppID), Client: e.client, Options: e.Options()}}
}

// read also writes a snapshot of them if one is due, and compares the key headers that
// every instance has seen.
func (r *checkpointReader) read(ctx context.Context) (meta.Contents, error) {
	contents, err := r.meta.Read(ctx)
	if err != nil {
		return contents, err
	}
	r.next.Store(contents.Next)
	r.topics.Snapshot(ctx, contents)
	for id := range r.layout.Tasks() {
		if err := r.keyHeaders.Agree(id.Sub, contents.Checkpoints[meta.TaskKey(id.Sub, id.Partition)].KeyHeaders); err != nil {
			return contents, err
		}
	}
	return contents, nil
}

// readIfDue reads for a snapshot, or because the other side of a join may have shown its
// keys to another instance only.
func (r *checkpointReader) readIfDue(ctx context.Context) error {
	end, err := r.meta.End(ctx)
	if err == nil && (end-r.next.Load() >= meta.SnapshotEvery || slices.ContainsFunc(r.Plan.CopartitionGroups(), r.keyHeaders.Partial)) {
		_, err = r.read(ctx)
	}
	return err
}
