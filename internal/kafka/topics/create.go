package topics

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

// Settings are those with which a topic is created.
type Settings struct {
	Required  map[string]string
	Preferred map[string]string // each is left out if the cluster refuses it
}

func (s Settings) all() map[string]string {
	all := map[string]string{}
	maps.Copy(all, s.Preferred)
	maps.Copy(all, s.Required)
	return all
}

// A Spec describes a topic to create. A count of -1 is the broker's default.
type Spec struct {
	Name              string
	Partitions        int32
	ReplicationFactor int16
	Settings
}

func (s Spec) partitions() string {
	if s.Partitions < 0 {
		return "default"
	}
	return strconv.Itoa(int(s.Partitions))
}

// Create creates topics, and returns why it could not, by topic. It is no failure
// if a topic exists, as another instance may just have created it.
func Create(ctx context.Context, client *kgo.Client, log *slog.Logger, specs ...Spec) (failures map[string]error) {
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
func createWithAccepted(ctx context.Context, client *kgo.Client, log *slog.Logger, spec Spec) error {
	accepted, refused := map[string]string{}, map[string]string{}
	for name, value := range spec.Preferred {
		trial := spec
		trial.Preferred = map[string]string{name: value}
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
		log.Warn("the cluster refused some settings, so the topic has its defaults for them", "topic", spec.Name, "refused", list(refused))
	}
	return err
}

func requestCreation(ctx context.Context, client *kgo.Client, validateOnly bool, specs ...Spec) map[string]error {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.ValidateOnly = validateOnly
	for _, spec := range specs {
		t := kmsg.NewCreateTopicsRequestTopic()
		t.Topic, t.NumPartitions, t.ReplicationFactor = spec.Name, spec.Partitions, spec.ReplicationFactor
		for name, value := range spec.all() {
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
