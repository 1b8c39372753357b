package streams

import (
	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// Errors that [App.Run], and the Run of a connector, may wrap.
var (
	// ErrDataLoss says that records or a topic that the app needs are gone.
	ErrDataLoss = kafka.ErrDataLoss

	// ErrIncompatible says that the topology, or the cluster, has changed in a
	// way that would give wrong results with what the app has stored.
	ErrIncompatible = plan.ErrIncompatible

	// ErrFenced says that a newer instance with the same identity has taken over.
	ErrFenced = kafka.ErrFenced
)

// A RecordError from [App.Run] names the Topic, Partition and Offset of a record
// that could not be processed, the Step that failed, and the cause, Err. Nothing
// from that record on has been committed. See [FailurePolicy] for going on instead.
type RecordError = task.RecordError

// A KeyError from [App.Run] names the Step that failed on a Key, and the cause,
// Err. The key's change has not been passed on, and will be after a restart.
type KeyError = task.KeyError
