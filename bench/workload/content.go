package workload

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"strconv"
	"strings"
)

// kinds are the types of parent. Parent number n is of kind n modulo 3.
var kinds = [...]string{"a", "b", "c"}

// The numbers in ids are not padded, so that a program that sorts them as
// numbers, or by length first as their Avro bytes do, is caught.
const (
	childPrefix  = "child-"
	parentPrefix = "parent-"
)

// Child is a record of child.avsc.
type Child struct {
	ChildID    string  `avro:"childId"    json:"childId"`
	ParentID   *string `avro:"parentId"   json:"parentId"`
	OtherValue string  `avro:"otherValue" json:"otherValue"`
}

// Family is a record of any of the parent schemas, each of which has one of Name,
// Amount and Active.
type Family struct {
	ParentID string  `avro:"parentId" json:"parentId"`
	Name     string  `avro:"name"     json:"name,omitempty"`
	Amount   int64   `avro:"amount"   json:"amount,omitempty"`
	Active   bool    `avro:"active"   json:"active,omitempty"`
	Children []Child `avro:"children" json:"children"`
}

func childID(id int32) string  { return childPrefix + strconv.Itoa(int(id)) }
func parentID(id int32) string { return parentPrefix + strconv.Itoa(int(id)) }

// parseID is the inverse of childID and parentID, for numbers below count.
func parseID(text, prefix string, count int) (int32, bool) {
	digits, ok := strings.CutPrefix(text, prefix)
	id, err := strconv.ParseUint(digits, 10, 31)
	if !ok || err != nil || id >= uint64(count) || len(digits) > 1 && digits[0] == '0' {
		return 0, false
	}
	return int32(id), true
}

// otherValue is 36 hex digits, which bring a child to about 70 bytes and compress
// no better than a UUID.
func otherValue(id, version int32) (text [36]byte) {
	var source rand.PCG
	source.Seed(uint64(id), uint64(version))
	var raw [24]byte
	for i := 0; i < len(raw); i += 8 {
		binary.LittleEndian.PutUint64(raw[i:], source.Uint64())
	}
	hex.Encode(text[:], raw[:len(text)/2])
	return text
}

func childOf(id int32, r row) Child {
	other := otherValue(id, r.version)
	child := Child{ChildID: childID(id), OtherValue: string(other[:])}
	if r.parent != noParent {
		child.ParentID = new(parentID(r.parent))
	}
	return child
}

func parentOf(s *Spec, id int32, r row) Family {
	parent := Family{ParentID: parentID(id)}
	switch kinds[s.kindOf(id)] {
	case "a":
		parent.Name = "name-" + strconv.Itoa(int(id)) + "-v" + strconv.Itoa(int(r.version))
	case "b":
		parent.Amount = 1 + int64(id) + int64(r.version)<<32
	case "c":
		parent.Active = (id+r.version)%2 == 0
	}
	return parent
}

// shows reports whether the child has the content of a row.
func (c Child) shows(id int32, r row) bool {
	other := otherValue(id, r.version)
	return c.OtherValue == string(other[:])
}

// shows reports whether the family has the content of a parent's row.
func (f Family) shows(s *Spec, id int32, r row) bool {
	want := parentOf(s, id, r)
	return f.ParentID == want.ParentID && f.Name == want.Name && f.Amount == want.Amount && f.Active == want.Active
}
