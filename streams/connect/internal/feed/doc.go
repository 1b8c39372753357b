// Package feed hands a sink the records of one topic, as a member of the consumer group
// that is named by the AppID. The sink says where each partition starts, so its progress
// may be kept anywhere. It stops a sink that would pass over a lost record or tombstone.
package feed
