package task

import (
	"hash/crc32"
	"hash/fnv"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestMurmur2IsKafkas(t *testing.T) {
	key := []byte("100:48069")
	if hash, partition := murmur2(key), Murmur2.Place(key, 12); hash != 1009543857 || partition != 9 {
		t.Fatalf("hash %d and partition %d, want 1009543857 and 9", hash, partition)
	}
}

func TestPartitionersPlaceKeysAsOtherClientsDo(t *testing.T) {
	fnv1a := func(key []byte) uint32 {
		hash := fnv.New32a()
		hash.Write(key)
		return hash.Sum32()
	}
	for _, pair := range []struct {
		ours   Partitioner
		theirs kgo.PartitionerHasher // nil for the default
	}{
		{Murmur2, nil},
		{CRC32, kgo.SaramaHasher(crc32.ChecksumIEEE)}, // which, despite its name, is librdkafka's unsigned remainder
		{FNV1a, kgo.SaramaCompatHasher(fnv1a)},
	} {
		random, theirs := rand.New(rand.NewPCG(1, 1)), kgo.StickyKeyPartitioner(pair.theirs).ForTopic("topic")
		for range 2000 {
			key, n := make([]byte, random.IntN(20)), 1+random.IntN(100)
			for i := range key {
				key[i] = byte(random.Uint32())
			}
			if got, want := pair.ours.Place(key, int32(n)), theirs.Partition(&kgo.Record{Key: key}, n); int(got) != want {
				t.Fatalf("%s puts key %x in partition %d of %d, want %d", pair.ours.Name, key, got, n, want)
			}
		}
	}
}
