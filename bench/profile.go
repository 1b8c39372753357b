package main

import (
	"runtime"
	"strconv"
)

var peerProfiles = []string{"tuned", "lean", "transactional", "memory", "default"}

// A profile is one way to set the peer up. Of two configs with one name the later wins.
type profile struct{ jvm, configs []string }

func peerProfile(name string, partitions int) profile {
	p := profile{configs: []string{"processing.guarantee=exactly_once_v2"}}
	if name == "default" {
		return p
	}
	p.jvm, p.configs = []string{"-XX:+UseParallelGC"}, append(p.configs, peerTuning(partitions)...)
	switch name {
	case "lean":
		p.jvm, p.configs = append(p.jvm, "-Xmx512m"), append(p.configs, "statestore.cache.max.bytes="+strconv.Itoa(64<<20))
	case "transactional":
		p.configs = append(p.configs, "enable.transactional.statestores=true")
	case "memory":
		p.configs = append(p.configs, "dsl.store.suppliers.class=org.apache.kafka.streams.state.BuiltInDslStoreSuppliers$InMemoryDslStoreSuppliers")
	}
	return p
}

// peerTuning is Kafka Streams as an expert would set it for throughput. On the
// typical workload it more than doubles the speed of the defaults.
func peerTuning(partitions int) []string {
	tasks := 2 * partitions // no job has more than two sub-topologies
	return []string{
		"num.stream.threads=" + strconv.Itoa(min(runtime.GOMAXPROCS(0), tasks)),
		"commit.interval.ms=2000",
		"statestore.cache.max.bytes=" + strconv.Itoa(256<<20),
		"topology.optimization=all",
		"producer.batch.size=" + strconv.Itoa(256<<10),
		"producer.compression.type=lz4",
		"producer.max.request.size=" + strconv.Itoa(8<<20),
		// A slow commit should cost the peer its time, and not an abort and a restore.
		"producer.transaction.timeout.ms=60000",
	}
}

// peerRecoveryTuning is what an expert adds for a quick restart: no wait for the
// old session to end, and no wiping of the stores after a crash.
var peerRecoveryTuning = []string{
	"group.instance.id=peer",
	"enable.transactional.statestores=true",
	"restore.consumer.max.poll.records=10000",
	"restore.consumer.max.partition.fetch.bytes=" + strconv.Itoa(8<<20),
}

// peerLatencyTuning replaces the settings for throughput once the backlog is gone.
var peerLatencyTuning = []string{"commit.interval.ms=100", "producer.transaction.timeout.ms=10000", "poll.ms=20"}
