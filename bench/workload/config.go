package workload

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/fnv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Config says what a Job loads, where, and how it is laid out.
type Config struct {
	Brokers     []string
	RegistryURL string
	Prefix      string
	Spec        Spec

	// Partitions is the partition count of the topics. Default: 4.
	Partitions int

	// CleanupPolicy is set on the inputs, so that the broker's default does not
	// decide which records a program sees. Default: "delete".
	CleanupPolicy string

	// ParentPartitions is the partition count of the parents. Default: Partitions.
	ParentPartitions int

	// ParentPartitioner places the parents. The children are placed by Murmur2.
	ParentPartitioner Partitioner

	// JavaParentKeys writes the parents' keys under the schema that Java registers
	// for a string, which has another id than the children's plain "string".
	JavaParentKeys bool

	// History makes the checks check every committed record and not only the
	// last of each key, and adds the running totals to the job. The outputs must
	// not have been compacted, and each key must keep to one partition.
	History bool

	// NoTotals leaves the running totals out of a job with History.
	NoTotals bool

	// Progress, if set, is called by Load every few thousand records and at its end.
	Progress func(loaded, total int)
}

// Partitioner is a way to place keys.
type Partitioner int

// The default partitioners of the common clients.
const (
	Murmur2 Partitioner = iota // Java
	CRC32                      // librdkafka
	FNV1a                      // sarama
)

var partitioners = map[Partitioner]kgo.Partitioner{
	Murmur2: kgo.StickyKeyPartitioner(nil),
	CRC32:   kgo.StickyKeyPartitioner(kgo.SaramaHasher(crc32.ChecksumIEEE)),
	FNV1a: kgo.StickyKeyPartitioner(kgo.SaramaCompatHasher(func(key []byte) uint32 {
		hash := fnv.New32a()
		hash.Write(key)
		return hash.Sum32()
	})),
}

func (c Config) withDefaults() (Config, error) {
	c.Partitions = cmp.Or(c.Partitions, 4)
	c.ParentPartitions = cmp.Or(c.ParentPartitions, c.Partitions)
	c.CleanupPolicy = cmp.Or(c.CleanupPolicy, "delete")
	if c.Progress == nil {
		c.Progress = func(int, int) {}
	}
	switch {
	case len(c.Brokers) == 0:
		return c, errors.New("workload: Config.Brokers is empty; give at least one host:port")
	case c.RegistryURL == "":
		return c, errors.New("workload: Config.RegistryURL is empty; give the Schema Registry's URL")
	case c.Partitions < 1 || c.ParentPartitions < 1:
		return c, fmt.Errorf("workload: a topic cannot have %d partitions; give 1 or more", min(c.Partitions, c.ParentPartitions))
	case partitioners[c.ParentPartitioner] == nil:
		return c, fmt.Errorf("workload: Config.ParentPartitioner is %d; give Murmur2, CRC32 or FNV1a", c.ParentPartitioner)
	}
	return c, c.Spec.Validate()
}

func (c Config) hasTotals() bool { return c.History && !c.NoTotals }

func (c Config) childrenTopic() string         { return c.Prefix + "children" }
func (c Config) parentsTopic(kind int) string  { return c.Prefix + "parents-" + kinds[kind] }
func (c Config) familiesTopic(kind int) string { return c.Prefix + "families-" + kinds[kind] }
func (c Config) totalsTopic() string           { return c.Prefix + "totals" }

func perKind(topic func(kind int) string) []string {
	topics := make([]string, len(kinds))
	for kind := range topics {
		topics[kind] = topic(kind)
	}
	return topics
}
