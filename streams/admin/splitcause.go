package admin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirstreams/weir/internal/task"
)

// mostTried is how many keys each guess at a former placement is tried on.
const mostTried = 200

// causesOf has a phrase for each kind of split among some.
func causesOf(splits []split, partitions int32) (causes []string) {
	var moved []split
	var ids []uint32
	respelled := false
	for _, k := range splits {
		switch a, b := schemaID(k.a.bytes), schemaID(k.b.bytes); {
		case k.a.bytes == k.b.bytes:
			moved = append(moved, k)
		case a == b:
			respelled = true
		default:
			ids = append(ids, a, b)
		}
	}
	if len(moved) > 0 {
		causes = append(causes, causeOfMoves(moved[:min(len(moved), mostTried)], partitions))
	}
	if len(ids) > 0 {
		slices.Sort(ids)
		causes = append(causes, "its keys were written with the schema ids "+commas(slices.Compact(ids)))
	}
	if respelled {
		causes = append(causes, "its JSON keys were written with their fields in another order, or with other whitespace")
	}
	return causes
}

// causeOfMoves finds the two placements that put most of the keys where they are.
func causeOfMoves(moved []split, partitions int32) string {
	cause, most := "partitions were added more than once, or a producer places keys in a way of its own", len(moved)/2
	try := func(now, then task.Partitioner, was int32, text string) {
		explained := 0
		for _, k := range moved {
			a, b := now.Place([]byte(k.a.bytes), partitions), then.Place([]byte(k.a.bytes), was)
			if min(a, b) == min(k.a.partition, k.b.partition) && max(a, b) == max(k.a.partition, k.b.partition) {
				explained++
			}
		}
		if explained > most {
			cause, most = text, explained
		}
	}
	for i, p := range partitioners {
		for was := int32(1); was < partitions; was++ {
			try(p.Partitioner, p.Partitioner, was, fmt.Sprintf("it has grown from %s to %d", count(int(was), "partition"), partitions))
		}
		for _, q := range partitioners[:i] {
			names := []string{q.Name + " (" + q.clients + ")", p.Name + " (" + p.clients + ")"}
			try(p.Partitioner, q.Partitioner, partitions, "it was written with two partitioners, "+strings.Join(names, " and "))
		}
	}
	return cause
}

// formerCount returns the smaller number of partitions that explains where the keys lie which a
// known partitioner would now put elsewhere, or 0. It is never 1, as a producer may choose
// partition 0 for all.
func formerCount(groups [][]sighting, partitions int32) int32 {
	for _, p := range partitioners {
		var astray []placedKey
		for _, seen := range groups {
			if k := seen[0]; !k.deleted && p.Place([]byte(k.bytes), partitions) != k.partition {
				astray = append(astray, k.placedKey)
			}
		}
		for was := int32(2); was < partitions && len(astray) >= enoughKeys; was++ {
			if !slices.ContainsFunc(astray, func(k placedKey) bool { return p.Place([]byte(k.bytes), was) != k.partition }) {
				return was
			}
		}
	}
	return 0
}
