// Package site is what queries see of an instance: which stores may be read just now,
// and who has the others.
package site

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

// An App is a topology and, while it runs, its Site.
type App struct {
	ID      string
	Graph   *plan.Graph
	Running atomic.Pointer[Site]
}

// A Door is embedded in a public type. It leads weir's own packages to an App, and
// adds nothing to the type's API.
type Door struct{ app *App }

// DoorTo returns the door to an app.
func DoorTo(app *App) Door { return Door{app} }

func (d Door) behind() *App { return d.app }

// Behind returns the App of a value that embeds a Door.
func Behind(door interface{ behind() *App }) *App { return door.behind() }

// A Site is one run of an instance. Its fields do not change.
type Site struct {
	*Shelf
	Self       Peer
	Partitions map[string]int32
	KeyHeaders *task.KeyHeaders

	// Changelogs has for each store a name that no other app or cluster shares.
	Changelogs map[string]string

	// Holders returns the instances that had a store's partition after the last
	// rebalance. There is no owner while its task moves.
	Holders func(store string, partition int32) (owner *Peer, standbys []Peer)
}

// A Peer is an instance of the app.
type Peer struct{ ID, Address string }
