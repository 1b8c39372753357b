package runtime

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/kafka/topics"
	"github.com/weirstreams/weir/internal/runtime/site"
	"github.com/weirstreams/weir/internal/task"
)

// A loader keeps the copy of one global table up to date. Like the restorer it
// holds one fetch at a time.
type loader struct {
	*services
	*task.GlobalCopy
	poller *poller

	behind   map[int32]bool // the partitions that had more at their last fetch
	loaded   chan struct{}  // closed once it has all that the topic had at first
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
		log, err = s.topics.GlobalLog(ctx, g.Topic)
		return err
	})
	if err != nil {
		return nil, err
	}
	l := &loader{services: s, behind: map[int32]bool{}, loaded: make(chan struct{}), loading: true, reported: time.Now()}
	log.Has = s.logHas(ctx, g.Topic)
	if l.GlobalCopy, err = s.Plan.OpenGlobal(g, s.db, log); err != nil {
		return nil, err
	}
	if l.Lost {
		s.Log.Warn("loading a global table again, as its topic no longer has the offsets where the copy stood", "topic", g.Topic)
	}
	l.Wait = func(cause error, tries int) error {
		s.health.waiting(l.registry(), cause)
		return retry.Pause(s.alive, s.Log, l.registry(), cause, tries)
	}
	wait := kafka.FetchWait
	if log.Tiered {
		wait = kafka.TieredFetchWait
	}
	l.poller, err = newPoller(s.env, []string{g.Topic}, kgo.FetchMaxWait(wait))
	return l, err
}

func (l *loader) registry() string {
	return fmt.Sprintf("the Schema Registry, for global table %s", l.Topic)
}

func (l *loader) run() {
	for partition, next := range l.Next {
		l.poller.consume(task.TopicPartition{Topic: l.Topic, Partition: int32(partition)}, next)
	}
	l.noteProgress()
	l.poller.poll(l.alive, func(fetches kgo.Fetches) {
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			if p.Topic != l.Topic || l.alive.Err() != nil {
				return
			}
			if err := l.take(p.FetchPartition); err != nil {
				l.fail(err)
			} else {
				l.noteProgress()
			}
		})
	})
}

func (l *loader) take(p kgo.FetchPartition) error {
	p = kafka.RecordsFrom(p, l.Next[p.Partition])
	if len(p.Records) > 0 {
		var taken int64
		for _, r := range p.Records {
			if !r.Attrs.IsControl() {
				taken++
			}
		}
		dropped, err := topics.ApplyGlobal(l.GlobalCopy, p)
		if err != nil {
			return err
		}
		l.drops.add(dropped)
		l.Metrics.Loaded(l.Topic, taken)
		l.health.waiting(l.registry(), nil)
		l.behind[p.Partition] = true
		if l.Next[p.Partition] >= p.LastStableOffset {
			delete(l.behind, p.Partition)
		}
	}
	if p.Err == nil {
		return nil
	}
	switch err := kafka.FetchError(l.Topic, p.Partition, l.Next[p.Partition], p.Err); {
	case retry.Transient(err):
		l.Log.Warn("waiting", "for", "a global table", "cause", err)
		return nil
	case errors.Is(err, kafka.ErrDataLoss):
		return fmt.Errorf("%w\nIt is a global table's. Start the app again to load the table from what the topic then holds", err)
	default:
		return err
	}
}

func (l *loader) noteProgress() {
	if len(l.behind) == 0 {
		l.CaughtUp()
	}
	switch {
	case !l.loading:
	case l.Lacks() == 0:
		l.Log.Info("loaded a global table", "topic", l.Topic)
		l.loading = false
		l.queryable.Put(site.Slot{Store: l.Store()}, site.Copy{Store: l.Rows(), Role: site.Global})
		close(l.loaded)
	case time.Since(l.reported) > progressEvery:
		l.Log.Info("loading a global table", "topic", l.Topic, "left", l.Lacks())
		l.reported = time.Now()
	}
}
