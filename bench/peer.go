package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/weirstreams/weir/internal/checkout"
)

// peerTuning is Kafka Streams as an expert would set it for throughput. On the
// typical workload it more than doubles the speed of the defaults.
func peerTuning(partitions int) []string {
	tasks := 2 * partitions // every style has two sub-topologies
	return []string{
		"processing.guarantee=exactly_once_v2",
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

func javaTool(name string) string {
	if home := os.Getenv("JAVA_HOME"); home != "" {
		return filepath.Join(home, "bin", name)
	}
	return name
}

// peerContenders compiles the peer into dir, so that no run pays for that.
func peerContenders(ctx context.Context, o options, dir string) ([]contender, error) {
	if len(o.peerStyles) == 0 {
		return nil, nil
	}
	root, err := checkout.Root()
	if err != nil {
		return nil, err
	}
	jars, err := checkout.Classpath()
	if err != nil {
		return nil, err
	}
	compile := exec.CommandContext(ctx, javaTool("javac"), "-proc:none", "-cp", jars, "-d", dir,
		filepath.Join(root, "bench", "peer", "ParentChild.java"))
	if out, err := compile.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling the peer: %w; it needs a JDK of version 17 or later, on PATH or in JAVA_HOME\n%s", err, out)
	}

	// Of two settings with one name the peer takes the later.
	configs := peerTuning(o.partitions)
	for _, config := range o.topicConfigs {
		configs = append(configs, "topic."+config)
	}
	configs = append(configs, o.peerConfigs...)

	var contenders []contender
	for _, style := range o.peerStyles {
		contenders = append(contenders, contender{
			name:   "Kafka Streams " + style,
			isPeer: true,
			command: func(s site) []string {
				return slices.Concat([]string{
					javaTool("java"), "-XX:+UseParallelGC",
					// At "warn" it would spend time on a line for every orphan.
					"-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
					// RocksDB unpacks its library there, and a killed JVM leaves it behind.
					"-Djava.io.tmpdir=" + s.dir,
					"-cp", dir + string(os.PathListSeparator) + jars, "ParentChild",
					filepath.Join(root, "apps", "parentchild", "schemas"), s.registry, s.prefix, style,
					"bootstrap.servers=" + strings.Join(s.brokers, ","),
					"application.id=" + s.appID(),
					"state.dir=" + s.stateDir(),
				}, configs)
			},
		})
	}
	return contenders, nil
}

// javaVersion is for the heading of the results, since the JDK moves the peer's figures.
func javaVersion(ctx context.Context) (string, error) {
	out, err := exec.CommandContext(ctx, javaTool("java"), "--version").Output()
	if err != nil {
		return "", fmt.Errorf("java --version: %w; install Java 17 or later, or set JAVA_HOME", err)
	}
	version, _, _ := strings.Cut(string(out), "\n")
	return version, nil
}
