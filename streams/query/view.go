package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/runtime/queryable"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
	"github.com/weirstreams/weir/topology"
)

// ViewConfig holds the settings of a [View]. Only Brokers is required.
type ViewConfig struct {
	// Brokers are the host:port addresses through which to find the cluster.
	Brokers []string

	// ClientOptions set up the connection, as in streams.Config.
	ClientOptions []kgo.Opt

	// StateDir is where the rows are kept, in a directory named after the topic, so that
	// they may outgrow memory and a restart reads only what is new. By default they are
	// all in memory.
	StateDir string

	// Memory bounds, in bytes, the rows that are cached. The default is 64 MiB.
	Memory int64

	// SkipUndecodable leaves out, and logs, a record whose key cannot be decoded. By
	// default that ends the view.
	SkipUndecodable bool

	// StartTimeout is how long OpenView waits for a broker that does not answer. The
	// default is 10 s.
	StartTimeout time.Duration

	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// A View is a whole copy of a table's topic, which it follows. It joins no group and
// writes nothing. Its reads are a [Table]'s and show committed records only, but may be
// behind the topic, for as long as Kafka is unavailable.
//
// If the topic is replaced, gains partitions or loses records that the view has yet to
// read, reads get [ErrRetry] until it has loaded again. After any other trouble they all
// fail with its cause.
type View[K, V any] struct {
	*Table[K, V]
	close func() error
}

// OpenView returns once the view has all that the topic held at the call, or ctx has
// ended. From then on it follows the topic until it is closed, whatever becomes of ctx.
func OpenView[K, V any](ctx context.Context, topic topology.Topic[K, V], config ViewConfig) (*View[K, V], error) {
	var b plan.Builder
	operator.Global(&b, plan.Opaque[plan.Topic[K, V]](topic).Reveal())
	global, spec, err := b.Alone()
	if err = errors.Join(err, config.validate()); err != nil {
		return nil, err
	}
	config.Brokers, config.ClientOptions = slices.Clone(config.Brokers), slices.Clone(config.ClientOptions)
	global.Step = fmt.Sprintf("the view of %q", global.Topic)
	f := &follower{
		global: global, config: config, log: cmp.Or(config.Logger, slog.Default()).With("view", global.Topic),
		loaded: make(chan struct{}),
	}
	if config.SkipUndecodable {
		f.policy.Undecodable = task.Skip
	}
	options := state.Options{Memory: cmp.Or(config.Memory, 64<<20), Logger: f.log}
	if config.StateDir != "" {
		options.Dir = filepath.Join(config.StateDir, global.Topic+".view")
	}
	if f.db, err = state.Open(options); err != nil {
		return nil, err
	}
	at := &queryable.Instance{Stores: queryable.NewStores(nil)}
	f.stores = at.Stores

	following, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	var done sync.WaitGroup
	done.Go(func() { stop(f.run(following)) })
	v := &View[K, V]{
		Table: newTable[K, V](spec, Config{}, func() (*queryable.Instance, error) { return at, context.Cause(following) }),
		close: sync.OnceValue(func() error {
			stop(errors.New("the view is closed"))
			done.Wait()
			at.Close()
			return f.db.Close()
		}),
	}
	select {
	case <-f.loaded:
		return v, nil
	case <-following.Done():
		err = context.Cause(following)
	case <-ctx.Done():
		err = ctx.Err()
	}
	_ = v.Close() // its error would be an echo
	return nil, fmt.Errorf("cannot load topic %q: %w", global.Topic, err)
}

// Close stops following the topic and frees the state directory. Later reads fail.
func (v *View[K, V]) Close() error { return v.close() }

func (c *ViewConfig) validate() error {
	switch {
	case len(c.Brokers) == 0 || slices.Contains(c.Brokers, ""):
		return fmt.Errorf("ViewConfig.Brokers is %q; give one or more addresses as host:port", c.Brokers)
	case slices.Contains(c.ClientOptions, nil):
		return errors.New("ViewConfig.ClientOptions holds a nil; remove it")
	case c.Memory != 0 && c.Memory < 1<<20:
		return fmt.Errorf("ViewConfig.Memory is %d bytes; give at least 1 MiB, or 0 for the default", c.Memory)
	case c.StartTimeout < 0:
		return fmt.Errorf("ViewConfig.StartTimeout is %v; give a positive time, or 0 for the default", c.StartTimeout)
	}
	return nil
}
