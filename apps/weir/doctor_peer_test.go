//go:build integration

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/checkout"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/admin"
)

// A peerApp is the Kafka Streams peer on a workload of its own, whose parents come last.
type peerApp struct {
	*kafkatest.Cluster
	t    *testing.T
	job  *workload.Job
	id   string
	java []string
}

const peerChildren = 5000

func TestKafkaDoctorOnTheKafkaStreamsPeer(t *testing.T) {
	root, err := checkout.Root()
	if err != nil {
		t.Fatal(err)
	}
	jars, err := checkout.Classpath()
	if err != nil {
		t.Fatal(err)
	}
	tool := func(name string) string {
		if home := os.Getenv("JAVA_HOME"); home != "" {
			return filepath.Join(home, "bin", name)
		}
		return name
	}
	classes := t.TempDir()
	if out, err := exec.Command(tool("javac"), "-proc:none", "-cp", jars, "-d", classes, filepath.Join(root, "bench", "peer", "ParentChild.java")).CombinedOutput(); err != nil {
		t.Fatalf("compiling the peer: %v\n%s", err, out)
	}
	for name, test := range map[string]func(*peerApp){
		"AHealthyOnePassesUntilAKeyIsMisplaced": func(p *peerApp) { p.passesUntilAKeyIsMisplaced() },
		"SoItDoesUnderTheStreamsProtocol":       func(p *peerApp) { p.passesUntilAKeyIsMisplaced("group.protocol=streams") },
		"ACompactedOneIsFlagged":                (*peerApp).isFlaggedWhenCompacted,
	} {
		t.Run(name, func(t *testing.T) {
			c, dir := kafkatest.Real(t), t.TempDir()
			spec := workload.Spec{Parents: 250, Children: peerChildren, ParentsLast: true}
			job, err := workload.New(t.Context(), workload.Config{Brokers: c.Brokers, RegistryURL: c.RegistryURL, Prefix: c.Prefix, Spec: spec})
			if err != nil {
				t.Fatal(err)
			}
			defer job.Close()
			p := &peerApp{Cluster: c, t: t, job: job, id: c.Prefix + "app", java: []string{
				tool("java"), "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-Djava.io.tmpdir=" + dir,
				"-cp", classes + string(os.PathListSeparator) + jars, "ParentChild", filepath.Join(root, "apps", "parentchild", "schemas"), c.RegistryURL, c.Prefix, "table",
				"bootstrap.servers=" + strings.Join(c.Brokers, ","), "application.id=" + c.Prefix + "app", "state.dir=" + dir, "commit.interval.ms=500",
				"processing.guarantee=exactly_once_v2",
			}}
			p.must(job.CreateOutputs(t.Context()))
			p.must(job.Load(t.Context(), peerChildren))
			test(p)
		})
	}
}

func (p *peerApp) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// start returns once the peer has repartitioned every child.
func (p *peerApp) start(settings ...string) {
	peer := &process{t: p.t, cmd: exec.Command(p.java[0], slices.Concat(p.java[1:], settings)...), done: make(chan struct{})}
	peer.cmd.Stdout, peer.cmd.Stderr = &peer.stdout, &peer.stderr
	p.must(peer.cmd.Start())
	go func() {
		defer close(peer.done)
		_ = peer.cmd.Wait() // until tells if it ends early
	}()
	p.t.Cleanup(peer.kill)
	peer.until("the peer has repartitioned every child", func() bool {
		offsets, _ := p.Admin.FetchOffsets(p.t.Context(), p.id)
		var read int64
		for _, offset := range offsets[p.job.Inputs()[0]] {
			read += offset.At
		}
		return read >= peerChildren
	})
}

func (p *peerApp) doctor(args ...string) *process {
	return weir(p.t, on(p.Cluster, append([]string{"doctor", "--app-id", p.id}, args...)...)...)
}

func (p *peerApp) passesUntilAKeyIsMisplaced(settings ...string) {
	p.must(p.job.LoadAll(p.t.Context()))
	p.start(settings...)
	p.t.Log("\n" + p.doctor().wantExit(0, "kafka-streams", "Passed", "These topics are joined", "-repartition, "+p.Prefix+"parents-a").output())
	p.t.Log("\n" + weir(p.t, on(p.Cluster, "describe", "--app-id", p.id)...).wantExit(0, "members: 1", "sub-topology", "parents-a [0 1").output())

	// Key "x" under another schema id, in two partitions.
	producer, err := kgo.NewClient(kgo.SeedBrokers(p.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	p.must(err)
	defer producer.Close()
	for partition := range int32(2) {
		p.must(producer.ProduceSync(p.t.Context(), &kgo.Record{Topic: p.Prefix + "parents-a", Partition: partition, Key: []byte("\x00\x00\x00\x00\x63\x02x")}).FirstErr())
	}
	p.doctor().wantExit(1, "differ in partitioner", "differ in key schema id", ",99")
}

// The joining tasks wait for parents that do not come, which stands in for a backlog.
func (p *peerApp) isFlaggedWhenCompacted() {
	p.start("topic.cleanup.policy=compact", "topic.segment.ms=100", "topic.min.cleanable.dirty.ratio=0.01", "topic.delete.retention.ms=100",
		"max.task.idle.ms=3600000")
	p.doctor().wantExit(1, "AT RISK", `-repartition" has cleanup.policy=compact`, "--add-config cleanup.policy=delete")
	weir(p.t, on(p.Cluster, "doctor")...).wantExit(1, p.id+" (kafka-streams")

	kafkatest.Eventually(p.t, "doctor sees what the cleaner has taken", func() bool {
		findings := decodeReport[doctorReport](p.doctor("--json").wantExit(1)).Apps[0].Findings
		return findings[0].Severity == admin.SeverityLost && findings[0].Check == admin.CheckRecordsGone
	})
	p.t.Log("\n" + p.doctor("--fix", "--yes").wantExit(1, "Fixed", "lost: 1, at risk: 0").output())
}
