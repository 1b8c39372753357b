package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/task"
)

// A replay is one request, and what was known when it was made.
type replay struct {
	*conn
	app     *app
	owner   task.LetterOwner
	request task.ReplayRequest
	letters map[task.TopicPartition]int64 // how many each input partition has to take
	report  ReplayReport
}

func (c *Client) openReplay(ctx context.Context, appID string) (*replay, error) {
	cluster, a, err := c.openWeirApp(ctx, appID)
	if err != nil {
		return nil, err
	}
	letters := a.meta.Manifest.DeadLetters
	if letters.Topic == "" {
		return nil, fmt.Errorf("app %q last started without a topic for dead letters, which a replay needs for those that fail again; "+
			"start it with the action DeadLetter in Config.OnFailure, or dead-letter in an --on flag", appID)
	}
	topic, err := ask(ctx, func() (kafka.Topic, error) { return kafka.DescribeTopic(ctx, c.conn.client, letters.Topic) })
	if err != nil {
		return nil, fmt.Errorf("cannot find the dead letters of app %q: %w", appID, needs(err, "Describe", "topic", letters.Topic))
	}
	r := &replay{
		conn: c.conn, app: a, letters: map[task.TopicPartition]int64{},
		owner:   task.LetterOwner{App: letters.App, Incarnation: meta.Incarnation(cluster.topics[meta.Topic(a.id)].ID), Inherited: a.meta.Manifest.Inherited},
		request: task.ReplayRequest{ID: rand.Text(), Letters: task.LetterTopic{Name: topic.Name}, Inputs: map[string][]int32{}},
		report:  ReplayReport{AppID: appID, Topic: topic.Name, Letters: map[string]int64{}, Waiting: len(a.group.members) == 0},
	}
	if id := topic.ID.String(); id != kafka.NoID {
		r.request.Letters.ID = id
	}
	r.request.Ends, err = c.conn.list(ctx, kafka.HighWatermark, topic.Name)
	return r, err
}

// countLetters reads all of their topic, and has the request name the inputs that have new ones.
func (r *replay) countLetters(ctx context.Context) error {
	contents, err := r.readMeta(ctx, r.app.id, kgo.ReadCommitted())
	if err != nil {
		return fmt.Errorf("cannot read the checkpoints of app %q: %w", r.app.id, err)
	}
	progress, reads, topic := replayProgress(contents), r.app.reads(), r.request.Letters.Name
	var counted offsets // by the last request
	if last := contents.Replay; last != nil && last.Letters == r.request.Letters {
		counted = last.Ends
	}
	count := func(record *kgo.Record) {
		origin, own := r.owner.OriginOf(task.ConvertHeaders[task.Header](record.Headers))
		taken := func(p task.ReplayProgress) bool { return record.Offset < p.Next(r.request.Letters)[record.Partition] }
		switch {
		case !own || !origin.Last() || record.Offset >= r.request.Ends[record.Partition]:
		case r.owner.Inherited.Had(origin, r.request.Letters, record.Partition, record.Offset):
		case origin.Topic == "" && record.Offset >= counted[record.Partition]:
			r.report.NoRecord++
		case slices.Contains(reads, origin.Topic) && !slices.ContainsFunc(progress[origin.TopicPartition], taken):
			r.letters[origin.TopicPartition]++
		}
	}

	unread := kafka.Range{Topic: topic, End: r.request.Ends}
	if unread.From, err = r.list(ctx, kafka.LogStart, topic); err != nil {
		return err
	}
	options := append(slices.Clip(r.options), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(4<<20))
	err = retrying(ctx, func() error {
		return kafka.ReadRange(ctx, options, unread, func(records []*kgo.Record) error {
			for _, record := range records {
				count(record)
			}
			return nil
		})
	})
	if err != nil {
		return fmt.Errorf("cannot read the dead letters in topic %q: %w", topic, needs(err, "Read", "topic", topic))
	}
	for at, n := range r.letters {
		if at.Partition < 0 || at.Partition >= r.app.meta.Manifest.Topics[at.Topic].Partitions {
			delete(r.letters, at) // no task would ever answer for it
			continue
		}
		r.request.Inputs[at.Topic] = append(r.request.Inputs[at.Topic], at.Partition)
		r.report.Letters[at.Topic] += n
		r.report.Left += n
	}
	return nil
}

// replayProgress may have several for an input, as the checkpoints of tasks that a release has regrouped remain.
func replayProgress(contents meta.Contents) map[task.TopicPartition][]task.ReplayProgress {
	all := map[task.TopicPartition][]task.ReplayProgress{}
	for key, checkpoint := range contents.Checkpoints {
		partition, err := strconv.ParseInt(key[strings.LastIndex(key, "/")+1:], 10, 32)
		if err != nil {
			continue
		}
		for topic, progress := range checkpoint.Replays {
			at := task.TopicPartition{Topic: topic, Partition: int32(partition)}
			all[at] = append(all[at], progress)
		}
	}
	return all
}

// look returns how the request stands.
func (r *replay) look(ctx context.Context) (_ *ReplayReport, done bool, err error) {
	// The group comes first, so that the last commit of an app that has stopped is counted.
	cluster := &cluster{conn: r.conn, groups: map[string]*group{}}
	g, err := cluster.group(ctx, r.app.id)
	if err != nil {
		return nil, false, err
	}
	contents, err := r.readMeta(ctx, r.app.id, kgo.ReadCommitted())
	if err != nil {
		return nil, false, fmt.Errorf("cannot read the checkpoints of app %q: %w", r.app.id, err)
	}
	report, progress := r.report, replayProgress(contents)
	report.Left, done = 0, true
	var failure error
	for at, letters := range r.letters {
		p := furthest(progress[at], r.request.ID)
		report.ReplayCounts = report.Plus(ReplayCounts(p.ReplayCounts))
		if p.Error != "" {
			failure = fmt.Errorf("the app could not replay the letters of topic %q partition %d, and has left them for the next replay: %s", at.Topic, at.Partition, p.Error)
		}
		if !p.Done || p.Error != "" {
			report.Left += max(0, letters-lettersIn(p))
		}
		dropped := len(g.reads) > 0 && !slices.Contains(g.reads, at.Topic) // by a release that has started since
		done = done && (p.Done || dropped)
	}
	report.Waiting = !done && len(g.members) == 0
	switch {
	case done:
		return &report, true, failure
	case contents.Replay == nil || contents.Replay.ID != r.request.ID:
		return &report, false, errors.New("the replay was cancelled, or a later one has taken its place")
	case contents.Manifest != nil && contents.Manifest.DeadLetters.Topic == "":
		return &report, false, errors.New("a release without a topic for dead letters has started; the replay goes on under one that has it")
	}
	return &report, false, nil
}

func furthest(all []task.ReplayProgress, request string) (best task.ReplayProgress) {
	for _, p := range all {
		if p.Request == request && !best.Done && (p.Done || lettersIn(p) >= lettersIn(best)) {
			best = p
		}
	}
	return best
}

func lettersIn(p task.ReplayProgress) int64 {
	return p.Replayed + p.Superseded + p.Failed + p.Undecided + p.Duplicates + p.NoRecord
}
