package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// markerSlack is how far a committed offset may stay behind the end of a
// transactional topic that is fully read: each writer's last marker takes an
// offset, and a consumer need not commit past it.
const markerSlack = 8

// offsetSnapshot is what offsets alone tell of a program's progress.
type offsetSnapshot struct {
	// moved changes whenever the program commits input or writes a record that
	// somebody will read.
	moved int64

	// consumed is the number of input records whose offsets are committed.
	consumed int64

	// drained means that, as far as offsets show, nothing is left to do.
	drained bool
}

func snapshotOffsets(ctx context.Context, s runEnv, job job) (offsetSnapshot, error) {
	committed, err := s.admin.FetchOffsets(ctx, s.appID())
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return offsetSnapshot{}, err
	}
	topics, err := s.admin.ListTopics(ctx)
	if err != nil {
		return offsetSnapshot{}, err
	}
	watched := slices.Concat(job.Inputs(), job.Outputs())
	for topic := range topics {
		isRepartition := strings.HasPrefix(topic, s.appID()+"-") && strings.HasSuffix(topic, "-repartition")
		// The group's offsets also name any topic that the program writes and reads back.
		if (isRepartition || committed[topic] != nil) && !slices.Contains(watched, topic) {
			watched = append(watched, topic)
		}
	}
	ends, err := s.admin.ListEndOffsets(ctx, watched...)
	if err := errors.Join(err, ends.Error()); err != nil {
		return offsetSnapshot{}, err
	}

	result := offsetSnapshot{drained: true}
	ends.Each(func(end kadm.ListedOffset) {
		offset, _ := committed.Lookup(end.Topic, end.Partition)
		at := max(offset.At, 0)
		result.moved += end.Offset + at
		switch {
		case slices.Contains(job.Outputs(), end.Topic):
		case slices.Contains(job.Inputs(), end.Topic):
			result.consumed += at
			result.drained = result.drained && at >= end.Offset
		default:
			result.drained = result.drained && at+markerSlack >= end.Offset
		}
	})
	return result, nil
}

// committedOutput is a number that grows when more output becomes visible to a
// consumer that reads committed.
func committedOutput(ctx context.Context, s runEnv, job job) (int64, error) {
	stable, err := s.admin.ListCommittedOffsets(ctx, job.Outputs()...)
	var sum int64
	stable.Each(func(o kadm.ListedOffset) { sum += o.Offset })
	return sum, errors.Join(err, stable.Error())
}
