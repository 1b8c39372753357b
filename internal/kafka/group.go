package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/kafka/retry"
)

// DescribeGroup describes a group of the classic protocol. One that does not exist has no members.
func DescribeGroup(ctx context.Context, client *kgo.Client, id string) (*kmsg.DescribeGroupsResponseGroup, error) {
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups = []string{id}
	response, err := request.RequestWith(ctx, client)
	if err == nil && len(response.Groups) != 1 {
		err = errUnanswered
	}
	if err == nil {
		err = kerr.ErrorForCode(response.Groups[0].ErrorCode)
	}
	switch {
	case errors.Is(err, kerr.GroupIDNotFound):
		return &kmsg.DescribeGroupsResponseGroup{Group: id, State: "Dead"}, nil // as older brokers put it
	case err != nil:
		return nil, retry.Transaction(fmt.Errorf("cannot describe group %q: %w", id, err))
	}
	return &response.Groups[0], nil
}

// GroupOffsets returns the offsets that a group has committed. One that does not exist has none.
func GroupOffsets(ctx context.Context, client *kgo.Client, id string) (kadm.OffsetResponses, error) {
	committed, err := kadm.NewClient(client).FetchOffsets(ctx, id)
	if err = cmp.Or(err, committed.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, retry.Kafka(fmt.Errorf("cannot fetch the offsets of group %q: %w", id, err))
	}
	committed.DeleteFunc(func(o kadm.OffsetResponse) bool { return o.At < 0 })
	return committed, nil
}
