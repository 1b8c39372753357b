package workload_test

import (
	"bytes"
	"hash/crc32"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/internal/testing/leakcheck"
	"github.com/weirstreams/weir/internal/testing/workloadtest"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func setUp(t testing.TB, c *kafkatest.Cluster, cfg workload.Config) (*workload.Job, *workloadtest.Program) {
	t.Helper()
	cfg.Brokers, cfg.RegistryURL, cfg.Prefix = c.Brokers, c.RegistryURL, c.Prefix
	job, err := workload.New(t.Context(), cfg)
	must(t, err)
	t.Cleanup(job.Close)
	program, err := workloadtest.New(c.Brokers, c.RegistryURL, c.Prefix)
	must(t, err)
	t.Cleanup(program.Close)
	return job, program
}

func input(t *testing.T, program *workloadtest.Program) []*kgo.Record {
	t.Helper()
	records, err := program.Input(t.Context())
	must(t, err)
	return records
}

func TestLoadingInPartsReportsProgress(t *testing.T) {
	var progress []int
	job, program := setUp(t, kafkatest.Fake(t), workload.Config{
		Spec: workload.Typical(10_000),
		Progress: func(loaded, total int) {
			progress = append(progress, loaded)
			if total != 12_000 {
				t.Errorf("total is %d, want 12000", total)
			}
		},
	})
	must(t, job.Load(t.Context(), 500))
	if got := len(input(t, program)); got != 500 || job.Loaded() != 500 {
		t.Errorf("%d records are in Kafka and Loaded is %d, want 500", got, job.Loaded())
	}
	must(t, job.LoadAll(t.Context()))
	if got := len(input(t, program)); got != 12_000 {
		t.Errorf("%d records are in Kafka, want 12000", got)
	}
	if want := []int{500, 8192, 12_000}; !slices.Equal(progress, want) {
		t.Errorf("progress was %v, want %v", progress, want)
	}
}

func TestParentsCanBeLaidOutUnlikeTheChildren(t *testing.T) {
	for name, tc := range map[string]struct {
		partitioner workload.Partitioner
		place       func(key []byte) int32
	}{
		"CRC32": {workload.CRC32, func(key []byte) int32 { return int32(crc32.ChecksumIEEE(key) % 7) }},
		"FNV-1a": {workload.FNV1a, func(key []byte) int32 {
			hash := fnv.New32a()
			hash.Write(key)
			rest := int32(hash.Sum32()) % 7
			return max(rest, -rest)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			job, program := setUp(t, kafkatest.Fake(t), workload.Config{
				Spec: workload.Typical(1000), ParentPartitions: 7, ParentPartitioner: tc.partitioner, JavaParentKeys: true,
			})
			must(t, job.LoadAll(t.Context()))
			records := input(t, program)
			isChild := func(r *kgo.Record) bool { return r.Topic == job.Inputs()[0] }
			childFraming := records[slices.IndexFunc(records, isChild)].Key[:5]
			murmur2 := kgo.StickyKeyPartitioner(nil).ForTopic("")
			for _, r := range records {
				want := tc.place(r.Key)
				if isChild(r) {
					want = int32(murmur2.Partition(r, 4))
				}
				if r.Partition != want {
					t.Fatalf("%q is in partition %d, want %d", r.Key, r.Partition, want)
				}
				if bytes.HasPrefix(r.Key, childFraming) != isChild(r) {
					t.Fatalf("%q in %s has the wrong schema id", r.Key, r.Topic)
				}
			}
		})
	}
}

func TestInputsHaveTheirOwnCleanupPolicy(t *testing.T) {
	for asked, want := range map[string]string{"": "delete", "compact": "compact"} {
		c := kafkatest.Fake(t)
		job, _ := setUp(t, c, workload.Config{Spec: workload.Typical(10), CleanupPolicy: asked})
		topics, err := c.Admin.DescribeTopicConfigs(t.Context(), job.Inputs()...)
		must(t, err)
		explicit := 0
		for _, topic := range topics {
			for _, config := range topic.Configs {
				if config.Key == "cleanup.policy" && config.MaybeValue() == want && config.Source.String() == "DYNAMIC_TOPIC_CONFIG" {
					explicit++
				}
			}
		}
		if explicit != 4 {
			t.Errorf("%d of 4 inputs set cleanup.policy=%s", explicit, want)
		}
	}
}

func TestRecordsPerParentCountsWhatIsInKafka(t *testing.T) {
	job, program := setUp(t, kafkatest.Fake(t), workload.Config{Spec: workload.Typical(1000)})
	must(t, job.Load(t.Context(), 1180))
	want := map[string]int64{}
	for _, record := range input(t, program) {
		fields, err := program.Decode(t.Context(), record)
		must(t, err)
		if union, ok := fields["parentId"].(workloadtest.Fields); ok {
			want[union["string"].(string)]++
		}
	}
	if got := job.RecordsPerParent(); len(want) == 0 || !maps.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestBadConfigIsRefusedByName(t *testing.T) {
	c := kafkatest.Fake(t)
	c.CreateTopic(t, "children", 1)
	for want, spoil := range map[string]func(*workload.Config){
		"Config.Brokers":           func(cfg *workload.Config) { cfg.Brokers = nil },
		"Config.RegistryURL":       func(cfg *workload.Config) { cfg.RegistryURL = "" },
		"Config.ParentPartitioner": func(cfg *workload.Config) { cfg.ParentPartitioner = 9 },
		"-2 partitions":            func(cfg *workload.Config) { cfg.Partitions = -2 },
		"0 parents":                func(cfg *workload.Config) { cfg.Spec.Parents = 0 },
		"-1 children":              func(cfg *workload.Config) { cfg.Spec.Children = -1 },
		"another prefix":           func(cfg *workload.Config) { cfg.Prefix = c.Prefix },
	} {
		cfg := workload.Config{Brokers: c.Brokers, RegistryURL: c.RegistryURL, Spec: workload.Typical(10)}
		spoil(&cfg)
		if _, err := workload.New(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
