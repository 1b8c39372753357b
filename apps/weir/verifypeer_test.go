//go:build integration

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/checkout"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/access"
)

// verifyPeer compiles the benchmark's Kafka Streams program, with compaction as the
// default of its internal topics.
func verifyPeer(t *testing.T, c *kafkatest.Cluster) (start func(settings ...string) (peer *process, stop func())) {
	root, err := checkout.Root()
	verifyMust(t, err)
	jars, err := checkout.Classpath()
	verifyMust(t, err)
	tool := func(name string) string {
		if home := os.Getenv("JAVA_HOME"); home != "" {
			return filepath.Join(home, "bin", name)
		}
		return name
	}
	dir := t.TempDir()
	if out, err := exec.Command(tool("javac"), "-proc:none", "-cp", jars, "-d", dir, filepath.Join(root, "bench", "peer", "ParentChild.java")).CombinedOutput(); err != nil {
		t.Fatalf("compiling the peer: %v\n%s", err, out)
	}
	return func(settings ...string) (*process, func()) {
		p := &process{t: t, done: make(chan struct{}), cmd: exec.Command(tool("java"), append([]string{
			"-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-Djava.io.tmpdir=" + dir,
			"-cp", dir + string(os.PathListSeparator) + jars, "ParentChild",
			filepath.Join(root, "apps", "parentchild", "schemas"), c.RegistryURL, c.Prefix, "table",
			"bootstrap.servers=" + strings.Join(c.Brokers, ","), "application.id=" + c.Prefix + "peer", "state.dir=" + filepath.Join(dir, "state"),
			"processing.guarantee=exactly_once_v2",
			"topic.cleanup.policy=compact", "topic.segment.ms=100", "topic.min.cleanable.dirty.ratio=0.01", "topic.delete.retention.ms=100",
			"commit.interval.ms=500", // well above segment.ms, so that each commit marker closes the segment before it
			"group.instance.id=peer", // so that it resumes at once
		}, settings...)...)}
		p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
		verifyMust(t, p.cmd.Start())
		go func() {
			defer close(p.done)
			_ = p.cmd.Wait() // a signal ends it
		}()
		t.Cleanup(p.kill)
		return p, func() {
			verifyMust(t, p.cmd.Process.Signal(syscall.SIGTERM)) // a JVM that a shell has put in the background ignores SIGINT
			p.exitCode()
		}
	}
}

// In production a backlog lets the cleaner reach the repartition topic before the peer
// does. Here the peer is told to wait for parents, which come once the cleaner has been.
func TestSoakVerifyCountsThePeersLossAsTheCheckerDoes(t *testing.T) {
	ctx, c := t.Context(), kafkatest.Real(t)
	start, group := verifyPeer(t, c), c.Prefix+"peer"
	spec := workload.Spec{Parents: 500, Children: 10_000, ParentsLast: true}
	job, err := workload.New(ctx, workload.Config{Brokers: c.Brokers, RegistryURL: c.RegistryURL, Prefix: c.Prefix, Spec: spec})
	verifyMust(t, err)
	defer job.Close()
	verifyMust(t, errors.Join(job.CreateOutputs(ctx), job.Load(ctx, spec.Children)))

	// A partition that transactions write ends in a marker, which need not be committed.
	hasRead := func(slack int64, topics ...string) bool {
		offsets, _ := c.Admin.FetchOffsets(ctx, group) // nothing is read if there is no answer
		ends, err := c.Admin.ListEndOffsets(ctx, topics...)
		read := err == nil && ends.Error() == nil
		ends.Each(func(end kadm.ListedOffset) { read = read && offsets[end.Topic][end.Partition].At+slack >= end.Offset })
		return read
	}
	peer, stop := start("max.task.idle.ms=3600000")
	peer.until("the peer has repartitioned every child", func() bool { return hasRead(0, job.Inputs()[0]) })
	stop()

	topics, err := c.Admin.ListTopics(ctx)
	verifyMust(t, err)
	var repartition string
	for topic := range topics {
		if strings.HasPrefix(topic, group) && strings.HasSuffix(topic, "-repartition") {
			repartition = topic
		}
	}
	reader, err := record.Connect(ctx, access.Settings{Brokers: c.Brokers})
	verifyMust(t, err)
	defer reader.Close()
	kafkatest.Eventually(t, "the cleaner has removed half of the unread children", func() bool {
		extent, err := reader.Extent(ctx, repartition)
		left := 0
		verifyMust(t, errors.Join(err, reader.Scan(ctx, extent, func(*kgo.Record) bool { left++; return true })))
		return left <= spec.Children/2
	})

	verifyMust(t, job.LoadAll(ctx))
	peer, stop = start()
	peer.until("the peer has caught up", func() bool { return hasRead(0, job.Inputs()...) && hasRead(1, repartition) })
	stop()

	want, err := job.Check(ctx)
	verifyMust(t, err)
	if want.LostChildren < spec.Children*3/10 {
		t.Fatalf("the peer should have lost 30%% of the children or more: %v", want)
	}
	verifyAgreesWithChecker(t, c, want)
}
