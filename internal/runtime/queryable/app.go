// Package queryable is what queries see of an instance: which stores may be read just now,
// and who has the others.
package queryable

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// ErrRetry is wrapped by the errors that pass with time.
var ErrRetry = errors.New("try again")

// Retry formats an error that wraps ErrRetry.
func Retry(format string, args ...any) error {
	return fmt.Errorf("%w; %w", fmt.Errorf(format, args...), ErrRetry)
}

// An App is a topology and, while it runs, its Instance.
type App struct {
	ID      string
	Graph   *plan.Graph
	Running atomic.Pointer[Instance]
}

// A Handle is embedded in a public type. It leads weir's own packages to an App, and
// adds nothing to the type's API.
type Handle struct{ app *App }

// HandleOf returns the handle to an app.
func HandleOf(app *App) Handle { return Handle{app} }

func (h Handle) queries() *App { return h.app }

// AppOf returns the App of a value that embeds a Handle.
func AppOf(handle interface{ queries() *App }) *App { return handle.queries() }

// An Instance is one run of the app. Its fields do not change.
type Instance struct {
	*Stores
	Self       Peer
	Partitions map[string]int32
	Placements *task.Placements
	Places     map[string]plan.Place // by table, as they are in this run

	// Changelogs has for each store a name that no other app or cluster shares.
	Changelogs map[string]string

	// Hosts returns the instances that had a store's partition after the last
	// rebalance. There is no owner while its task moves.
	Hosts func(store string, partition int32) (owner *Peer, standbys []Peer)
}

// A Peer is an instance of the app.
type Peer struct{ ID, Address string }
