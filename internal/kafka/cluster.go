package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

var errNoMetadata = errors.New("the broker knows of no brokers and no topics, as it has only just started")

// Metadata sends a request past the client's cache. It fails if the broker has yet
// to hear from its controller, as one in ZooKeeper mode then calls every topic unknown.
func Metadata(ctx context.Context, client *kgo.Client, request *kmsg.MetadataRequest) (*kmsg.MetadataResponse, error) {
	response, err := request.RequestWith(ctx, client)
	if err == nil && len(response.Brokers) == 0 {
		return nil, errNoMetadata
	}
	return response, err
}

// TransactionVersions returns the option for a producer that sends TxnOffsetCommit by
// hand. A broker lists version 5 even if its cluster has not finalized
// transaction.version 2, and then refuses it and leaves the transaction open.
func TransactionVersions(ctx context.Context, client *kgo.Client) (kgo.Opt, error) {
	response, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot ask for the cluster's features: %w", err)
	}
	finalized := slices.ContainsFunc(response.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
		return f.Name == "transaction.version" && f.MaxVersionLevel >= 2
	})
	allowed, _ := client.OptValue(kgo.MaxVersions).(*kversion.Versions)
	if allowed == nil {
		allowed = kversion.Tip()
	}
	var versions kversion.Versions
	allowed.EachMaxKeyVersion(func(key, version int16) {
		if kmsg.Key(key) == kmsg.TxnOffsetCommit && !finalized {
			version = min(version, 4)
		}
		versions.SetMaxKeyVersion(key, version)
	})
	return kgo.MaxVersions(&versions), nil
}
