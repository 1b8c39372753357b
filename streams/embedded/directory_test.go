package embedded_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/streams/embedded"
)

// A kept cluster has a directory and a topic "t", and comes back on the same ports.
type kept struct {
	*embedded.Cluster
	t     *testing.T
	cfg   embedded.Config
	admin *kadm.Client
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (k *kept) check(err error) {
	k.t.Helper()
	if err != nil {
		k.t.Fatal(err)
	}
}

func keep(t *testing.T) *kept {
	k := &kept{t: t, cfg: embedded.Config{Dir: t.TempDir()}}
	k.start()
	port := func(address string) int {
		_, port, _ := net.SplitHostPort(strings.TrimPrefix(address, "http://"))
		return must(strconv.Atoi(port))
	}
	k.cfg.BrokerPort, k.cfg.RegistryPort = port(k.Brokers()[0]), port(k.RegistryURL())
	must(k.admin.CreateTopic(t.Context(), 1, 1, nil, "t"))
	return k
}

func (k *kept) start() {
	k.Cluster = must(embedded.Start(k.cfg))
	k.t.Cleanup(k.Close)
	k.admin = kadm.NewClient(k.client())
}

func (k *kept) restart() {
	k.Close()
	k.start()
}

// kill goes on from a copy of the directory as it is now, which is what a kill leaves.
func (k *kept) kill(damage ...func(dir string)) {
	left := k.t.TempDir()
	k.check(os.CopyFS(left, os.DirFS(k.cfg.Dir)))
	for _, do := range damage {
		do(left)
	}
	k.cfg.Dir = left
	k.restart()
}

func (k *kept) client(opts ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(opts, kgo.SeedBrokers(k.Brokers()...), kgo.DefaultProduceTopic("t"))...))
	k.t.Cleanup(client.Close)
	return client
}

// begin leaves a transaction open after one record.
func (k *kept) begin(producer *kgo.Client, value string) *kgo.Client {
	k.t.Helper()
	if producer == nil {
		producer = k.client(kgo.TransactionalID("app"))
	}
	k.check(producer.BeginTransaction())
	k.check(producer.ProduceSync(k.t.Context(), kgo.StringRecord(value)).FirstErr())
	return producer
}

func (k *kept) commit(value string) *kgo.Client {
	k.t.Helper()
	producer := k.begin(nil, value)
	k.check(producer.EndTransaction(k.t.Context(), kgo.TryCommit))
	return producer
}

func (k *kept) wantCommitted(want ...string) {
	k.t.Helper()
	ctx, cancel := context.WithTimeout(k.t.Context(), 20*time.Second)
	defer cancel()
	end := must(k.admin.ListEndOffsets(ctx, "t"))["t"][0].Offset
	reader := k.client(kgo.ConsumeTopics("t"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer reader.Close()
	var got []string
	for next := int64(0); next < end; {
		fetches := reader.PollFetches(ctx)
		if fetches.Err() != nil {
			k.t.Fatalf("read %q, and stand at offset %d of %d: %v", got, next, end, fetches.Err())
		}
		for r := range fetches.RecordsAll() {
			next = r.Offset + 1
			if !r.Attrs.IsControl() {
				got = append(got, string(r.Value))
			}
		}
	}
	if !slices.Equal(got, want) {
		k.t.Errorf("the topic holds %q, want %q", got, want)
	}
}

func eachEnd(t *testing.T, test func(k *kept, end func())) {
	t.Run("close", func(t *testing.T) { k := keep(t); test(k, k.restart) })
	t.Run("kill", func(t *testing.T) { k := keep(t); test(k, func() { k.kill() }) })
}

func TestDirKeepsIDsRecordsAndOffsets(t *testing.T) {
	eachEnd(t, func(k *kept, end func()) {
		ctx := k.t.Context()
		describe := func() string {
			metadata := must(k.admin.Metadata(ctx, "t"))
			offset := must(k.admin.FetchOffsets(ctx, "group"))["t"][0]
			return fmt.Sprint(metadata.Cluster, metadata.Topics["t"].ID, offset.At, offset.Metadata)
		}
		k.commit("a")
		k.check(k.admin.CommitAllOffsets(ctx, "group", kadm.Offsets{"t": {0: {Topic: "t", At: 1, Metadata: "note"}}}))
		before := describe()
		end()
		if after := describe(); after != before || !strings.HasSuffix(after, "1note") {
			k.t.Errorf("got %s, and before %s", after, before)
		}
		k.commit("b")
		k.wantCommitted("a", "b")
	})
}

func TestDirKeepsSchemaIDsAndVersionsPastADeletion(t *testing.T) {
	eachEnd(t, func(k *kept, end func()) {
		ctx, registry := k.t.Context(), must(sr.NewClient(sr.URLs(k.RegistryURL())))
		register := func(schema string) [2]int {
			got := must(registry.CreateSchema(ctx, "a/b-value", sr.Schema{Schema: schema}))
			return [2]int{got.ID, got.Version}
		}
		register(`"int"`)
		register(`"long"`)
		k.check(registry.DeleteSchema(ctx, "a/b-value", 1, sr.SoftDelete))
		end()
		registry = must(sr.NewClient(sr.URLs(k.RegistryURL())))
		if got := must(registry.SubjectVersions(ctx, "a/b-value")); !slices.Equal(got, []int{2}) {
			k.t.Errorf("the versions are %v, want only 2", got)
		}
		if next, old := register(`"string"`), register(`"long"`); old != [2]int{2, 2} || next != [2]int{3, 3} {
			k.t.Errorf("the old schema has id and version %v, and the next %v", old, next)
		}
	})
}

func TestEmptiedPartitionKeepsItsEnd(t *testing.T) {
	eachEnd(t, func(k *kept, end func()) {
		for range 2 { // the second shows that the guard stays in place
			k.commit("a")
			ends := must(k.admin.ListEndOffsets(k.t.Context(), "t"))
			k.check(must(k.admin.DeleteRecords(k.t.Context(), ends.Offsets())).Error())
		}
		end()
		if got := must(k.admin.ListEndOffsets(k.t.Context(), "t"))["t"][0].Offset; got != 4 {
			k.t.Errorf("the partition ends at %d, want 4", got)
		}
	})
}

func TestOpenTransactionOutlivesAClose(t *testing.T) {
	k := keep(t)
	producer := k.begin(nil, "a")
	k.restart()
	k.check(producer.EndTransaction(t.Context(), kgo.TryCommit))
	k.wantCommitted("a")
}

func TestKillAbortsAnOpenTransactionAndNoOther(t *testing.T) {
	shorten := func(file string, by int64) func(string) {
		return func(dir string) {
			path := filepath.Join(dir, "broker", "partitions", "t-0", file)
			if err := os.Truncate(path, must(os.Stat(path)).Size()-by); err != nil {
				panic(err)
			}
		}
	}
	for name, kill := range map[string]func(*kept){
		"between writes":     func(k *kept) { k.kill() },
		"before the index":   func(k *kept) { k.kill(shorten("0.idx", 15)) },
		"within a batch":     func(k *kept) { k.kill(shorten("0.idx", 15), shorten("0.dat", 3)) },
		"soon after a start": func(k *kept) { k.restart(); k.kill() },
	} {
		t.Run(name, func(t *testing.T) {
			k := keep(t)
			producer := k.begin(k.commit("a"), "lost")
			k.check(producer.ProduceSync(t.Context(), kgo.StringRecord("lost too")).FirstErr())
			kill(k)
			k.wantCommitted("a")
			if err := producer.EndTransaction(t.Context(), kgo.TryCommit); err == nil {
				t.Error("the producer is told that its aborted transaction has committed")
			}
			k.commit("b")
			k.wantCommitted("a", "b")
			k.kill()
			k.wantCommitted("a", "b")
		})
	}
}

func TestJournalDropsATornLineAndRefusesADamagedOne(t *testing.T) {
	dir := t.TempDir()
	journal := filepath.Join(dir, "registry.jsonl")
	const whole = `{"method":"POST","uri":"/subjects/a/versions","body":"{\"schema\":\"\\\"int\\\"\"}"}` + "\n"
	if err := os.WriteFile(journal, []byte("damaged\n"+whole), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := embedded.Start(embedded.Config{Dir: dir}); err == nil || !strings.Contains(err.Error(), "registry.jsonl: line 1") {
		t.Errorf("got %v, want an error about line 1", err)
	}
	if err := os.WriteFile(journal, []byte(whole+whole[:30]), 0o600); err != nil {
		t.Fatal(err)
	}
	must(embedded.Start(embedded.Config{Dir: dir})).Close()
	if got := string(must(os.ReadFile(journal))); got != whole {
		t.Errorf("the journal holds %q", got)
	}
}

func TestDirServesOneClusterAtATime(t *testing.T) {
	k := keep(t)
	if _, err := embedded.Start(k.cfg); err == nil || !strings.Contains(err.Error(), "is in use") {
		t.Errorf("got %v, want an error about the directory", err)
	}
	other := embedded.Config{Dir: t.TempDir(), BrokerPort: k.cfg.BrokerPort}
	if _, err := embedded.Start(other); err == nil {
		t.Fatal("two brokers have one port")
	}
	other.BrokerPort = 0
	must(embedded.Start(other)).Close() // the failed start has let go of it
}
