package topics

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

// Complete records that all tasks have ended the plan's last stage.
func (m *Manager) Complete(ctx context.Context) error {
	inherited, err := m.inheritLetters(ctx)
	if err != nil {
		return err
	}
	return m.inventory.update(ctx, m.inventory.AppID, func(now *meta.Manifest) bool {
		if now.Version != m.Manifest.Version || !now.Due() && now.Handover == nil {
			return false
		}
		if now.Building != nil {
			now.Predecessor, now.Inherited = now.Building.Predecessor, inherited
		}
		now.Revise(now.Completed(m.inventory.AppID))
		return true
	})
}

func (m *Manager) inheritLetters(ctx context.Context) (none task.InheritedLetters, err error) {
	v, building := m.inventory, m.Manifest.Building
	if building == nil {
		return none, nil
	}
	topic, err := kafka.DescribeTopic(ctx, v.Client, meta.Topic(v.idOf(building.Predecessor)))
	if err != nil {
		return none, retry.Later(err) // another instance may have completed the change, and deleted it
	}
	old, err := (&meta.Reader{Topic: topic.Name, Client: v.Client, Options: v.ClientOptions}).Read(ctx)
	if err != nil || old.Manifest == nil {
		return none, err
	}
	return old.Manifest.Inherited.PassOn(meta.Incarnation(topic.ID), m.Plan.MutedInputs, task.IndexCheckpoints(old.Checkpoints)), nil
}

// CleanUp deletes the topics that earlier versions and the last generation have left, or
// names them if it may not. No instance that uses them may be running.
func (m *Manager) CleanUp(ctx context.Context, now *meta.Manifest) error {
	v := m.inventory
	topics := slices.Clone(now.Leftovers)
	if now.Predecessor > 0 {
		left, err := m.leftByPredecessor(ctx, now.Predecessor)
		if err != nil {
			return err
		}
		topics = append(topics, left...)
	}
	if err := m.delete(ctx, topics); retry.Transient(err) {
		return err
	} else if err != nil {
		v.Log.Warn("some topics are no longer needed; delete them", "topics", topics, "cause", err)
		return nil
	}
	v.Log.Info("deleted the topics that are no longer needed", "topics", topics)
	return v.update(ctx, v.AppID, func(latest *meta.Manifest) bool {
		latest.Leftovers = slices.DeleteFunc(latest.Leftovers, func(topic string) bool { return slices.Contains(topics, topic) })
		latest.Predecessor = 0
		return true
	})
}

// leftByPredecessor also deletes its group, whose offsets would show as lag.
func (m *Manager) leftByPredecessor(ctx context.Context, number int) (topics []string, err error) {
	v := m.inventory
	id := v.idOf(number)
	old, err := v.readMeta(ctx, id, false)
	if err == nil {
		err = m.lead(ctx)
	}
	if err != nil || old.Manifest == nil {
		return nil, err
	}
	if _, err := kadm.NewClient(v.Client).DeleteGroup(ctx, id); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		v.Log.Warn("could not delete the last generation's consumer group, whose lag will grow", "group", id, "cause", err)
	}
	topics = old.Manifest.InternalTopics(id)
	if old.Manifest.Predecessor > 0 {
		earlier, err := m.leftByPredecessor(ctx, old.Manifest.Predecessor)
		if err != nil {
			return nil, err
		}
		topics = append(earlier, topics...)
	}
	if number > 1 {
		topics = append(topics, meta.Topic(id))
	}
	return topics, nil
}

func (m *Manager) delete(ctx context.Context, topics []string) error {
	if m.inventory.ReadOnly {
		return errors.New("the app is set to create and alter no topics")
	}
	for _, topic := range topics { // in order, as a meta topic names the others
		_, err := kadm.NewClient(m.inventory.Client).DeleteTopic(ctx, topic)
		if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return retry.Kafka(fmt.Errorf("cannot delete topic %q: %w", topic, err))
		}
	}
	return nil
}
