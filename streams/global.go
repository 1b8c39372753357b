package streams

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

// A loader keeps the copy of one global table up to date. Like the follower it
// holds one fetch at a time.
type loader struct {
	*poller
	*task.GlobalCopy
	in *instance

	behind   map[int32]bool // the partitions that had more at their last fetch
	loaded   chan struct{}  // closed once it has all that the topic had at first
	loading  bool
	reported time.Time
}

// loadGlobals returns once the global tables are loaded, or ctx has ended. The
// instance joins its group only then, so that no task waits here that could be
// running elsewhere.
func (in *instance) loadGlobals(ctx context.Context) error {
	working, cancel := context.WithCancel(in.alive)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	var loaders []*loader
	for _, g := range in.plan.Globals {
		l, err := newLoader(working, in, g)
		if err != nil && working.Err() == nil {
			return err
		} else if err != nil {
			break
		}
		loaders, in.globals = append(loaders, l), append(in.globals, l.GlobalCopy)
		in.background.Go(l.run)
	}
	for _, l := range loaders {
		in.health.enter(fmt.Sprintf("loading global table %q", l.Topic))
		select {
		case <-l.loaded:
		case <-working.Done():
		}
	}
	return context.Cause(in.alive)
}

func newLoader(ctx context.Context, in *instance, g task.Global) (*loader, error) {
	var log task.GlobalLog
	err := in.persist(ctx, "a global table's topic", func(ctx context.Context) (err error) {
		log, err = in.topics.GlobalLog(ctx, g.Topic)
		return err
	})
	if err != nil {
		return nil, err
	}
	l := &loader{in: in, behind: map[int32]bool{}, loaded: make(chan struct{}), loading: true, reported: time.Now()}
	log.Has = in.logHas(ctx, g.Topic)
	if l.GlobalCopy, err = in.plan.OpenGlobal(g, in.db, log); err != nil {
		return nil, err
	}
	if l.Lost {
		in.log.Warn("loading a global table again, as its topic no longer has the offsets where the copy stood", "topic", g.Topic)
	}
	l.Wait = func(cause error, tries int) error {
		in.health.waiting(l.service(), cause)
		return retry.Pause(in.alive, in.log, l.service(), cause, tries)
	}
	wait := kafka.FetchWait
	if log.Tiered {
		wait = kafka.TieredFetchWait
	}
	l.poller, err = newPoller(in, []string{g.Topic}, kgo.FetchMaxWait(wait))
	return l, err
}

func (l *loader) service() string {
	return fmt.Sprintf("a serde's service, for global table %s", l.Topic)
}

func (l *loader) run() {
	for partition, next := range l.Next {
		l.consume(topicPartition{l.Topic, int32(partition)}, next)
	}
	l.noteProgress()
	l.poll(l.in.alive, func(fetches kgo.Fetches) {
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			if p.Topic != l.Topic || l.in.alive.Err() != nil {
				return
			}
			if err := l.take(p.FetchPartition); err != nil {
				l.in.fail(err)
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
		l.in.dropped(dropped)
		l.in.tally.loaded(l.Topic, taken)
		l.in.health.waiting(l.service(), nil)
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
		l.in.log.Warn("waiting", "for", "a global table", "cause", err)
		return nil
	case errors.Is(err, ErrDataLoss):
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
		l.in.log.Info("loaded a global table", "topic", l.Topic)
		l.loading = false
		l.in.shelf.Put(site.Slot{Store: l.Store()}, site.Copy{Store: l.Rows(), Role: site.Global})
		close(l.loaded)
	case time.Since(l.reported) > progressEvery:
		l.in.log.Info("loading a global table", "topic", l.Topic, "left", l.Lacks())
		l.reported = time.Now()
	}
}
