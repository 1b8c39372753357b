package admin

import (
	"encoding/binary"
	"strconv"
)

// subtopologies reads which topics go to which sub-topology from what Kafka Streams
// tells a member: two versions, a count, and the task of each assigned partition in
// order of topic and number. A task is a sub-topology and a partition, and from
// version 10 on a topology's name.
//
// The format is not public, so every task must have its partition's number. If one
// does not, the result is nil.
func subtopologies(assigned map[string][]int32, userData []byte) map[string][]string {
	short := false
	next := func() int32 {
		if len(userData) < 4 {
			short = true
			return 0
		}
		number := int32(binary.BigEndian.Uint32(userData))
		userData = userData[4:]
		return number
	}
	version := next()
	if version >= 3 {
		next() // the latest that the leader knows
	}
	left := next()

	subs := map[string][]string{}
	for _, topic := range sortedKeys(assigned) {
		for _, partition := range assigned[topic] {
			sub := strconv.Itoa(int(next()))
			if next() != partition {
				return nil
			}
			if version >= 10 {
				size := 2 * int(next()) // in UTF-16
				if size < 0 || size > len(userData) {
					return nil
				}
				sub, userData = sub+string(userData[:size]), userData[size:]
			}
			subs[sub] = distinct(append(subs[sub], topic))
			left--
		}
	}
	if short || left != 0 {
		return nil
	}
	return subs
}
