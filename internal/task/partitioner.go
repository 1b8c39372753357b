package task

import (
	"encoding/binary"
	"hash/crc32"
	"hash/fnv"
)

// A Partitioner places a key, as written to Kafka, in one of n partitions.
type Partitioner struct {
	Name  string
	Place func(key []byte, n int32) int32
}

// The defaults of the Java client, of librdkafka and of sarama.
var (
	Murmur2 = Partitioner{"Murmur2", func(key []byte, n int32) int32 {
		return int32(murmur2(key)&0x7fffffff) % n
	}}
	CRC32 = Partitioner{"CRC32", func(key []byte, n int32) int32 {
		return int32(crc32.ChecksumIEEE(key) % uint32(n))
	}}
	FNV1a = Partitioner{"FNV1a", func(key []byte, n int32) int32 {
		hash := fnv.New32a()
		hash.Write(key)
		partition := int32(hash.Sum32()) % n
		return max(partition, -partition)
	}}
)

// murmur2 is MurmurHash2 with Kafka's seed.
func murmur2(key []byte) uint32 {
	const seed, prime = 0x9747b28c, 0x5bd1e995
	hash := seed ^ uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		word := binary.LittleEndian.Uint32(key) * prime
		hash = hash*prime ^ (word^word>>24)*prime
	}
	if len(key) > 0 {
		var tail [4]byte
		copy(tail[:], key)
		hash = (hash ^ binary.LittleEndian.Uint32(tail[:])) * prime
	}
	hash = (hash ^ hash>>13) * prime
	return hash ^ hash>>15
}
