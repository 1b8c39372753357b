package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// A cleaner takes only closed segments.
var shortSegments = kadm.AlterConfig{Name: "segment.ms", Value: new("200")}

// compact switches compaction on for the repartition topics, and leaves it to
// the app to switch it off. It then has the other internal topics cleaned, so
// that later restores read logs with holes.
func (a app) compact(ctx context.Context) (string, error) {
	var repartitions, others []string
	err := await(ctx, "the app's topics are listed", func(ctx context.Context) (bool, error) {
		topics, err := a.cluster.admin.ListTopics(ctx)
		repartitions, others = nil, nil
		for _, topic := range topics.Names() {
			switch {
			case !strings.HasPrefix(topic, a.id()+"-"):
			case strings.HasSuffix(topic, "-repartition"):
				repartitions = append(repartitions, topic)
			default:
				others = append(others, topic)
			}
		}
		return len(repartitions) > 0 && len(others) > 0, err
	})
	if err == nil {
		err = a.clean(ctx, repartitions,
			kadm.AlterConfig{Name: "cleanup.policy", Value: new("compact")}, kadm.AlterConfig{Name: "delete.retention.ms", Value: new("100")})
	}
	if err == nil {
		err = a.clean(ctx, others)
	}
	return fmt.Sprint(len(repartitions), " topics"), err
}

// clean applies the settings, again and again since the app repairs them, until
// a cleaner has been through one of the topics.
func (a app) clean(ctx context.Context, topics []string, settings ...kadm.AlterConfig) error {
	settings = append(settings, shortSegments, kadm.AlterConfig{Name: "min.cleanable.dirty.ratio", Value: new("0")})
	before := a.cluster.cleaned(topics)
	var applied time.Time
	err := await(ctx, fmt.Sprint("a cleaner has been through one of ", topics), func(ctx context.Context) (bool, error) {
		if slices.ContainsFunc(a.cluster.cleaned(topics), func(line string) bool { return !slices.Contains(before, line) }) && !applied.IsZero() {
			return true, nil
		}
		if time.Since(applied) < time.Second {
			return false, nil
		}
		err := a.alter(ctx, topics, settings...)
		if err == nil {
			applied = time.Now()
		}
		return false, err
	})
	if err != nil {
		return err
	}
	// So many segments would slow the brokers down for the rest of the seed.
	return await(ctx, "the segments have their usual size", func(ctx context.Context) (bool, error) {
		return true, a.alter(ctx, topics, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: shortSegments.Name})
	})
}

func (a app) alter(ctx context.Context, topics []string, settings ...kadm.AlterConfig) error {
	responses, err := a.cluster.admin.AlterTopicConfigs(ctx, settings, topics...)
	for _, response := range responses {
		err = errors.Join(err, response.Err)
	}
	return err
}
