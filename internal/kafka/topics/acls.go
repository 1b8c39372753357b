package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka/acl"
	"github.com/weirstreams/weir/internal/kafka/retry"
)

// checkACLs names all the ACLs that are missing at once, and at the start. A
// missing Read on a changelog would otherwise first show when a disk is lost.
func (v *inventory) checkACLs(ctx context.Context) error {
	request := kmsg.NewPtrMetadataRequest()
	request.IncludeTopicAuthorizedOperations = true
	for _, topic := range v.all() {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, v.Client)
	if err != nil {
		return retry.Kafka(fmt.Errorf("cannot describe the app's topics: %w", err))
	}
	lacks := map[string][]acl.Operation{}
	for _, t := range response.Topics {
		switch {
		case t.Topic == nil:
		case acl.Refused(kerr.ErrorForCode(t.ErrorCode)):
			lacks[*t.Topic] = v.missingOnHidden(ctx, *t.Topic)
		default:
			lacks[*t.Topic] = lacking(v.needs(*t.Topic), t.ErrorCode, t.AuthorizedOperations)
		}
	}
	var missing []acl.Rule
	var cause error
	for _, topic := range v.all() {
		if len(lacks[topic]) > 0 {
			missing, cause = append(missing, acl.Topic(topic, lacks[topic]...)), kerr.TopicAuthorizationFailed
		}
	}
	if v.deniedGroup(ctx) {
		missing, cause = append(missing, acl.Group(v.AppID)), cmp.Or(cause, error(kerr.GroupAuthorizationFailed))
	}
	return acl.Denied(cause, missing...)
}

// deniedGroup leaves it to later requests to report any other trouble.
func (v *inventory) deniedGroup(ctx context.Context) bool {
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups, request.IncludeAuthorizedOperations = []string{v.AppID}, true
	response, err := request.RequestWith(ctx, v.Client)
	if err != nil || len(response.Groups) == 0 {
		return errors.Is(err, kerr.GroupAuthorizationFailed)
	}
	return len(lacking([]acl.Operation{acl.Read}, response.Groups[0].ErrorCode, response.Groups[0].AuthorizedOperations)) > 0
}

// needs lists what the app cannot run without on a topic that exists. One that it
// does not know is a route's.
func (v *inventory) needs(topic string) (operations []acl.Operation) {
	r, known := v.roles[topic]
	if r.internal() || slices.Contains(v.Plan.InputTopics(), topic) || v.Plan.HasGlobal(topic) || v.staged(topic) {
		operations = append(operations, acl.Read)
	}
	if r != input || !known {
		operations = append(operations, acl.Write, v.configACL(topic))
	}
	return operations
}

// missingOnHidden is for a topic that the broker will not describe. Read and Write each
// allow that, so both are missing, but the right to its settings does not.
func (v *inventory) missingOnHidden(ctx context.Context, topic string) []acl.Operation {
	needed := v.needs(topic)
	if _, err := v.configs(ctx, topic); acl.Refused(err) {
		return needed
	}
	return slices.DeleteFunc(needed, func(operation acl.Operation) bool { return operation == v.configACL(topic) })
}

// configACL is what to ask for if a topic's settings cannot be read. AlterConfigs includes DescribeConfigs.
func (v *inventory) configACL(topic string) acl.Operation {
	if v.roles[topic].internal() && !v.ReadOnly {
		return acl.AlterConfigs
	}
	return acl.DescribeConfigs
}

// sufficient is the operation that a broker must allow for the app to start. It can do
// without altering a topic for as long as the settings are right.
var sufficient = map[acl.Operation]kmsg.ACLOperation{
	acl.Read: kmsg.ACLOperationRead, acl.Write: kmsg.ACLOperationWrite,
	acl.DescribeConfigs: kmsg.ACLOperationDescribeConfigs, acl.AlterConfigs: kmsg.ACLOperationDescribeConfigs,
}

// lacking compares what is needed with a broker's description of a resource.
func lacking(needed []acl.Operation, errorCode int16, allowed int32) []acl.Operation {
	allows := func(operation kmsg.ACLOperation) bool { return allowed&(1<<operation) != 0 }
	switch {
	case acl.Refused(kerr.ErrorForCode(errorCode)):
		return needed
	case !allows(kmsg.ACLOperationDescribe): // which it has just done, so it does not tell what it allows
		return nil
	}
	return slices.DeleteFunc(needed, func(operation acl.Operation) bool { return allows(sufficient[operation]) })
}
