package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/suggest"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/link"
)

// ErrNoSource is wrapped by the error about an AppID under which no source has run.
var ErrNoSource = errors.New("no source has run under this AppID")

const askedFor = "a reload was asked for"

// pendingReload says why the table is to be reloaded, given the last request, or returns "".
func (p *progress) pendingReload(request string) string {
	switch {
	case p.Reload != nil && !p.Reload.Routine:
		return p.Reload.Why
	case request != p.Request:
		return askedFor
	}
	return ""
}

// ReloadTables asks a source to reload some of its tables in place. One that is running starts
// on that within seconds, and any other at its next start. It needs no database and no registry.
func ReloadTables(ctx context.Context, config connect.Config, tables ...string) error {
	return withCheckpoint(ctx, config, func(l *link.Link, client *kgo.Client, c *checkpoint) error {
		if c.Format < checkpointFormat {
			return errors.New("the source last ran under an earlier release; start it under this one, which reloads all its tables")
		}
		var requests []*kgo.Record
		for _, name := range tables {
			switch {
			case c.Tables[name] == nil && c.Parked[name] != "":
				return fmt.Errorf("table %q has yet to be loaded, and is parked: %s", name, c.Parked[name])
			case c.Tables[name] == nil:
				return fmt.Errorf("source %s has no table %q; %s", l.AppID, name, suggest.Fix(name, slices.Sorted(maps.Keys(c.Tables))))
			}
			requests = append(requests, &kgo.Record{Topic: checkpointTopic(l.AppID), Key: []byte(requestKey + name), Value: []byte(rand.Text())})
		}
		if err := client.ProduceSync(ctx, requests...).FirstErr(); err != nil {
			return fmt.Errorf("cannot ask for a reload: %w", acl.Denied(err, acl.Topic(checkpointTopic(l.AppID), acl.Write)))
		}
		return nil
	})
}

// ResetSource makes a source forget its database, its mode and its place in the log. Its next
// start takes any database and mode, and reloads every table in place. If it is running, it stops.
// A slot that it leaves in another database, or no longer needs, is for [DropSource].
func ResetSource(ctx context.Context, config connect.Config) error {
	return withCheckpoint(ctx, config, func(l *link.Link, client *kgo.Client, _ *checkpoint) error {
		p, err := newProducer(ctx, l, client)
		if err != nil {
			return err
		}
		defer p.close()
		out, err := l.EnsureTopic(ctx, client, kafka.TopicSpec{Name: checkpointTopic(l.AppID), Partitions: 1})
		if err == nil {
			err = p.admit(out)
		}
		if err != nil {
			return err
		}
		c, err := readCheckpoint(ctx, l, client, kafka.HighWatermark)
		if err != nil {
			return err
		}
		c.forgetLog("the source was reset")
		c.Format, c.Owner, c.Mode, c.Parked = checkpointFormat, rand.Text(), "", nil
		return p.commit(ctx, c)
	})
}

// withCheckpoint does a job on a source that has run.
func withCheckpoint(ctx context.Context, config connect.Config, job func(*link.Link, *kgo.Client, *checkpoint) error) error {
	l, err := link.New(config, "postgres source")
	if err != nil {
		return err
	}
	return l.Once(ctx, func(client *kgo.Client) error {
		c, err := readCheckpoint(ctx, l, client, kafka.LastStable)
		if err != nil {
			return err
		} else if c.Format == 0 {
			return fmt.Errorf("%q: %w; its id is in each line of its log", l.AppID, ErrNoSource)
		}
		return job(l, client, c)
	})
}
