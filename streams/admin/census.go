package admin

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"hash/fnv"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	censusBytes      = 32 << 20
	sightingOverhead = 120 // an estimate of its memory, apart from the key
	mostSightings    = 8   // of one key
	headerSize       = 5   // of registry framing: a zero, and a schema's id
)

// A sighting is the last record that was read of a key, as it was written, in one partition.
type sighting struct {
	placedKey
	offset  int64
	deleted bool
}

// A census lists where each key of a topic was seen. When it is full, it keeps half of its keys by
// their hashes. That is the same half in every partition, so what it keeps stays complete.
type census struct {
	room     int
	keys     map[string][]sighting // by identity
	bytes    int
	halvings int
}

func (c *census) keeps(identity string) bool {
	if c.halvings == 0 {
		return true
	}
	hash := fnv.New64a()
	hash.Write([]byte(identity))
	const spread = 0x9e3779b97f4a7c15 // FNV's own high bits hardly depend on a key's last bytes
	return hash.Sum64()*spread>>(64-c.halvings) == 0
}

func (c *census) add(r *kgo.Record) {
	identity := identityOf(r.Key)
	if !c.keeps(identity) {
		return
	}
	seen, s := c.keys[identity], sighting{placedKey{string(r.Key), r.Partition}, r.Offset, r.Value == nil}
	if i := slices.IndexFunc(seen, func(other sighting) bool { return other.placedKey == s.placedKey }); i >= 0 {
		seen[i] = s
	} else if len(seen) < mostSightings {
		c.keys[identity], c.bytes = append(seen, s), c.bytes+s.size()
	}
	for c.bytes > c.room && c.halvings < 64 {
		c.halve()
	}
}

// size counts the key twice, for its identity.
func (s sighting) size() int { return 2*len(s.bytes) + sightingOverhead }

func (c *census) halve() {
	c.halvings++
	maps.DeleteFunc(c.keys, func(identity string, seen []sighting) bool {
		if c.keeps(identity) {
			return false
		}
		for _, s := range seen {
			c.bytes -= s.size()
		}
		return true
	})
}

// schemaID returns 0 for a key with no registry framing.
func schemaID(key string) uint32 {
	if len(key) <= headerSize || key[0] != 0 {
		return 0
	}
	return binary.BigEndian.Uint32([]byte(key[1:headerSize]))
}

// identityOf leaves out a key's schema id, and the order and the spacing of JSON's fields.
func identityOf(key []byte) string {
	kind := "plain "
	if schemaID(string(key)) != 0 {
		kind, key = "framed ", key[headerSize:]
	}
	if bytes.HasPrefix(bytes.TrimSpace(key), []byte("{")) && utf8.Valid(key) && json.Valid(key) {
		var fields map[string]any
		decoder := json.NewDecoder(bytes.NewReader(key))
		decoder.UseNumber()
		if decoder.Decode(&fields) == nil {
			key, _ = json.Marshal(fields) // what has been decoded encodes
		}
	}
	return kind + string(key)
}

// groups returns the sightings of each key, in a fixed order. Keys that only look framed, as
// big-endian longs do, are told apart by all their bytes.
func (c *census) groups() (groups [][]sighting) {
	var framed keySample
	for _, identity := range sortedKeys(c.keys) {
		groups = append(groups, c.keys[identity])
		for _, s := range c.keys[identity] {
			if schemaID(s.bytes) != 0 {
				framed.keys = append(framed.keys, s.placedKey)
			}
		}
	}
	if len(framed.keys) == 0 || framed.schemaIDs() != nil {
		return groups
	}
	var apart [][]sighting
	for _, seen := range groups {
		if schemaID(seen[0].bytes) == 0 {
			apart = append(apart, seen)
			continue
		}
		byBytes := map[string][]sighting{}
		for _, s := range seen {
			byBytes[s.bytes] = append(byBytes[s.bytes], s)
		}
		for _, key := range sortedKeys(byBytes) {
			apart = append(apart, byBytes[key])
		}
	}
	return apart
}
