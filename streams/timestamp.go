package streams

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/task"
)

// Timestamp returns the time of a record that a franz-go client has read, in UTC. The
// record's own Timestamp overflows after the year 2262, and this does not.
func Timestamp(r *kgo.Record) time.Time { return time.UnixMilli(task.Timestamp(r.Timestamp)).UTC() }
