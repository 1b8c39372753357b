package topics

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/streams/internal/replay"
)

// Audit checks that no topic has been replaced or has lost what the app would
// need, and repairs the settings of the internal ones. It is safe for concurrent
// use.
func (k *Keeper) Audit(ctx context.Context) error {
	found, _, err := k.describe(ctx, k.inManifest)
	if err != nil {
		return err
	}
	if err := k.checkIdentities(found, true); err != nil {
		return err
	}
	if err := k.repair(ctx); err != nil {
		return err
	}

	// Compaction leaves the start of a log at 0. Only deleting moves it.
	starts, err := Offsets(k.admin.ListStartOffsets(ctx, k.named(func(r role) bool { return r >= changelog })...))
	starts.Each(func(start kadm.ListedOffset) {
		if start.Offset > 0 {
			err = fmt.Errorf("%w: the first %d records of %s %q partition %d were deleted, by retention or by hand\n%s",
				replay.ErrDataLoss, start.Offset, k.roles[start.Topic], start.Topic, start.Partition, startOver)
		}
	})
	return err
}
