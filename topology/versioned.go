package topology

import (
	"time"

	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/plan"
)

// Versioned makes a table go by its records' times, and not by their order. A
// key's row is its version with the latest time, and a stream that is joined to
// the table sees the version that held at each record's own time.
//
// Versions are kept for this much of the table's time, and for as long as a stream that
// looks the table up is further behind. A write that is older is dropped and counted, and
// a lookup that is older finds a key's latest version or none. With it, a table also takes
// [MaxTimeJump].
func Versioned(history time.Duration) Option {
	return Option(plan.Hide(plan.Option{Name: table.Versioned, Value: history}))
}
