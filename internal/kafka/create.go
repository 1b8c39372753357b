package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A TopicSpec describes a topic to create. A count of -1 is the broker's default.
type TopicSpec struct {
	Name              string
	Partitions        int32
	ReplicationFactor int16
	Required          TopicConfig
	Preferred         TopicConfig // each is left out if the cluster refuses it
}

// Config returns all of the settings.
func (s TopicSpec) Config() TopicConfig {
	all := TopicConfig{}
	maps.Copy(all, s.Preferred)
	maps.Copy(all, s.Required)
	return all
}

func (s TopicSpec) partitions() string {
	if s.Partitions < 0 {
		return "default"
	}
	return strconv.Itoa(int(s.Partitions))
}

// CreateTopics creates topics, and returns why it could not, by topic. It is no failure
// if a topic exists, as another instance may just have created it.
func CreateTopics(ctx context.Context, client *kgo.Client, log *slog.Logger, specs ...TopicSpec) (failures map[string]error) {
	failures = requestCreation(ctx, client, false, specs...)
	for _, spec := range specs {
		if refusedSetting(failures[spec.Name]) {
			failures[spec.Name] = createWithAccepted(ctx, client, log, spec)
		}
		if failures[spec.Name] == nil {
			log.Info("created a topic", "topic", spec.Name, "partitions", spec.partitions())
		}
	}
	maps.DeleteFunc(failures, func(_ string, err error) bool { return err == nil || errors.Is(err, kerr.TopicAlreadyExists) })
	return failures
}

// refusedSetting covers the codes with which brokers and their policies refuse one.
func refusedSetting(err error) bool {
	return errors.Is(err, kerr.PolicyViolation) || errors.Is(err, kerr.InvalidConfig) || errors.Is(err, kerr.InvalidRequest)
}

// createWithAccepted tries out each preferred setting, as only the text of a refusal names it.
func createWithAccepted(ctx context.Context, client *kgo.Client, log *slog.Logger, spec TopicSpec) error {
	accepted, refused := TopicConfig{}, TopicConfig{}
	for name, value := range spec.Preferred {
		trial := spec
		trial.Preferred = TopicConfig{name: value}
		switch err := requestCreation(ctx, client, true, trial)[spec.Name]; {
		case err == nil:
			accepted[name] = value
		case refusedSetting(err):
			refused[name] = value
		default:
			return err
		}
	}
	spec.Preferred = accepted
	err := requestCreation(ctx, client, false, spec)[spec.Name]
	if err == nil && len(refused) > 0 {
		log.Warn("the cluster refused some settings, so the topic has its defaults for them", "topic", spec.Name, "refused", refused.String())
	}
	return err
}

func requestCreation(ctx context.Context, client *kgo.Client, validateOnly bool, specs ...TopicSpec) map[string]error {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.ValidateOnly = validateOnly
	for _, spec := range specs {
		t := kmsg.NewCreateTopicsRequestTopic()
		t.Topic, t.NumPartitions, t.ReplicationFactor = spec.Name, spec.Partitions, spec.ReplicationFactor
		for name, value := range spec.Config() {
			t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
		}
		request.Topics = append(request.Topics, t)
	}
	failures := map[string]error{}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		for _, spec := range specs {
			failures[spec.Name] = err
		}
		return failures
	}
	for _, answer := range response.Topics {
		err := kerr.ErrorForCode(answer.ErrorCode)
		if err != nil && answer.ErrorMessage != nil {
			err = fmt.Errorf("%w (%s)", err, *answer.ErrorMessage)
		}
		failures[answer.Topic] = err
	}
	return failures
}
