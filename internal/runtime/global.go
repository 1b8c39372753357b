package runtime

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/global"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/runtime/queryable"
	"github.com/weirstreams/weir/internal/task"
)

// A loader keeps the copy of one global table up to date. Like the restorer it
// holds one fetch at a time.
type loader struct {
	*services
	*global.Follower

	loaded   chan struct{} // closed once it has all that the topic had at first
	loading  bool
	reported time.Time
}

// loadGlobals returns once the global tables are loaded, or ctx has ended.
func loadGlobals(ctx context.Context, s *services) error {
	working, cancel := s.while(ctx)
	defer cancel()
	var loaders []*loader
	for _, g := range s.Plan.Globals {
		l, err := newLoader(working, s, g)
		if err != nil && working.Err() == nil {
			return err
		} else if err != nil {
			break
		}
		loaders, s.globals = append(loaders, l), append(s.globals, l.GlobalCopy)
		s.background.Go(l.run)
	}
	for _, l := range loaders {
		s.health.enter(fmt.Sprintf("loading global table %q", l.Topic))
		select {
		case <-l.loaded:
		case <-working.Done():
		}
	}
	return context.Cause(s.alive)
}

func newLoader(ctx context.Context, s *services, g task.Global) (*loader, error) {
	var log task.GlobalLog
	err := s.retry(ctx, "a global table's topic", func(ctx context.Context) (err error) {
		log, err = global.Describe(ctx, s.client, s.Log, g.Topic)
		return err
	})
	if err != nil {
		return nil, err
	}
	l := &loader{services: s, loaded: make(chan struct{}), loading: true, reported: time.Now()}
	log.Has = s.logHas(ctx, g.Topic)
	opened, err := s.Plan.OpenGlobal(g, s.db, log)
	if err != nil {
		return nil, err
	}
	if l.Follower, err = global.Follow(opened, log, s.Log, fetchOptions(s.env), func() int64 { return s.memory.queues }); err != nil {
		return nil, err
	}
	if l.Lost {
		s.Log.Warn("loading a global table again, as its topic no longer has the offsets where the copy stood", "topic", g.Topic)
	}
	l.Wait = func(cause error, tries int) error {
		s.health.waiting(l.registry(), cause)
		return retry.Pause(s.alive, s.Log, l.registry(), cause, tries)
	}
	return l, nil
}

func (l *loader) registry() string {
	return fmt.Sprintf("the Schema Registry, for global table %s", l.Topic)
}

func (l *loader) run() {
	defer l.Close()
	l.noteProgress()
	for l.alive.Err() == nil {
		err := l.Poll(l.alive, func(records int64, dropped map[task.Drop]task.Tally) {
			l.drops.add(dropped)
			l.Metrics.Loaded(l.Topic, records)
			l.health.waiting(l.registry(), nil)
			l.noteProgress()
		})
		if errors.Is(err, kafka.ErrDataLoss) {
			err = fmt.Errorf("%w\nIt is a global table's. Start the app again to load the table from what the topic then holds", err)
		}
		if err != nil {
			l.fail(err)
		}
	}
}

func (l *loader) noteProgress() {
	switch {
	case !l.loading:
	case l.Lacks() == 0:
		l.Log.Info("loaded a global table", "topic", l.Topic)
		l.loading = false
		l.queryable.Add(queryable.StorePartition{Store: l.Store()}, queryable.Replica{Store: l.Rows(), Role: queryable.Global})
		close(l.loaded)
	case time.Since(l.reported) > progressEvery:
		l.Log.Info("loading a global table", "topic", l.Topic, "left", l.Lacks())
		l.reported = time.Now()
	}
}
