package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirstreams/weir/bench/internal/kafkaio"
	"github.com/weirstreams/weir/internal/testing/checkout"
)

const nodes = 3

// With three nodes, scripts/kafka sets three replicas and min.insync.replicas=2.
var brokerSettings = []string{
	// Notice soon who has died.
	"broker.session.timeout.ms=2500",
	"broker.heartbeat.interval.ms=250",
	"controller.quorum.fetch.timeout.ms=1500",
	"group.min.session.timeout.ms=1000",
	"transaction.abort.timed.out.transaction.cleanup.interval.ms=250",
	"replica.fetch.backoff.ms=100",
	// A node that has come back must lead again, or killing it would have no effect.
	"leader.imbalance.check.interval.seconds=5",
	// Stay small.
	"log.cleaner.dedupe.buffer.size=4194304",
	"log.index.size.max.bytes=1048576",
	"log.segment.delete.delay.ms=1000",
	"num.network.threads=2",
	"num.io.threads=4",
	"background.threads=2",
}

var jvmOptions = []string{
	// Trade peak speed, which the load does not need, for a quick start.
	"-Xms256m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
	// Keep a log that can be laid beside the instances'.
	"-Dorg.slf4j.simpleLogger.showDateTime=true", "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
	"-Dorg.slf4j.simpleLogger.log.org.apache.kafka.storage=warn", "-Dorg.slf4j.simpleLogger.log.state.change.logger=warn",
}

// A cluster is the brokers that all seeds share. At most one is down at a time,
// which is what their replication promises to survive.
type cluster struct {
	*checkout.Kafka
	client *kgo.Client
	admin  *kadm.Client

	down    int   // the node that was killed and has not been seen to serve; -1 for none
	dead    bool  // it has not been restarted
	logFrom int64 // where the log of its next life starts
}

func startCluster() (*cluster, error) {
	kafka, err := checkout.StartKafka(checkout.KafkaOptions{Nodes: nodes, Settings: brokerSettings, JVM: strings.Join(jvmOptions, " ")})
	if err != nil {
		return nil, err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(kafka.Brokers...), kgo.MetadataMinAge(kafkaio.PollInterval),
		// A dead coordinator stays in the client's cache until new metadata lacks its node.
		kgo.MetadataMaxAge(500*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return kafkaio.PollInterval }))
	if err != nil {
		return nil, errors.Join(err, kafka.Stop())
	}
	return &cluster{Kafka: kafka, client: client, admin: kadm.NewClient(client), down: -1}, nil
}

func (c *cluster) close() {
	c.client.Close()
	_ = c.Stop() // after a Ctrl-C the script has ended by itself, with an exit code that says so
}

func (c *cluster) kill(node int) error {
	if err := c.Crash(node); err != nil {
		return err
	}
	log, err := os.Stat(c.LogFile(node))
	if err != nil {
		return err
	}
	c.down, c.dead, c.logFrom = node, true, log.Size()
	return nil
}

func (c *cluster) restartKilled() error {
	if !c.dead {
		return nil
	}
	c.dead = false
	return c.Restart(c.down)
}

// allServe asks the node's log, because for a while after a kill the cluster's
// metadata still shows the node as well.
func (c *cluster) allServe() bool {
	if c.down < 0 {
		return true
	}
	file, err := os.Open(c.LogFile(c.down))
	if err != nil {
		return false
	}
	defer file.Close()
	log, _ := io.ReadAll(io.NewSectionReader(file, c.logFrom, math.MaxInt64-c.logFrom))
	if bytes.Contains(log, []byte("Kafka Server started")) {
		c.down = -1
	}
	return c.down < 0
}

// awaitInSync returns once a node may be killed.
func (c *cluster) awaitInSync(ctx context.Context) error {
	if err := c.restartKilled(); err != nil {
		return err
	}
	return await(ctx, "every replica is in sync", func(ctx context.Context) (bool, error) {
		if !c.allServe() {
			return false, fmt.Errorf("node %d has not started", c.down)
		}
		metadata, err := c.admin.Metadata(ctx)
		inSync := len(metadata.Brokers) == nodes
		metadata.Topics.EachPartition(func(p kadm.PartitionDetail) { inSync = inSync && len(p.ISR) == nodes })
		return inSync, err
	})
}

// cleaned returns the log cleaners' checkpoints for some topics: a line
// for each replica, which changes whenever a cleaner has been through it.
func (c *cluster) cleaned(topics []string) (lines []string) {
	for node := range nodes {
		// There is no such file until something has been cleaned.
		checkpoints, _ := os.ReadFile(filepath.Join(c.DataDir(node), "cleaner-offset-checkpoint"))
		for line := range strings.Lines(string(checkpoints)) {
			if topic, _, _ := strings.Cut(line, " "); slices.Contains(topics, topic) {
				lines = append(lines, fmt.Sprint(node, " ", line))
			}
		}
	}
	return lines
}

func (c *cluster) copyLogs(dir string) error {
	for node := range nodes {
		log, err := os.ReadFile(c.LogFile(node))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, fmt.Sprintf("broker-%d.log", node)), log, 0o666)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A registry has two addresses: one for the workload that always serves, and one for
// the instances that can be taken down.
type registry struct {
	inner *srfake.Registry
	front *httptest.Server

	unavailable atomic.Bool
	refused     atomic.Int64
}

func startRegistry() *registry {
	r := &registry{inner: srfake.New()}
	handler := r.inner.Handler()
	r.front = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case !r.unavailable.Load():
			handler.ServeHTTP(w, request)
		case r.refused.Add(1)%2 == 0:
			http.Error(w, "no healthy upstream", http.StatusServiceUnavailable)
		default:
			panic(http.ErrAbortHandler) // hangs up without an answer
		}
	}))
	return r
}

func (r *registry) close() {
	r.front.Close()
	r.inner.Close()
}
