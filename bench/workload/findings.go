package workload

import (
	"fmt"
	"slices"
	"strings"
)

// findings are what is wrong with one live output record.
type findings struct {
	parent  int32 // whose family the record is; noParent if it should not exist
	faults  Faults
	example string
}

// note counts a fault, and describes it only if it is the record's first.
func (v *findings) note(count *int, n int, describe func() string) {
	*count += n
	if n > 0 && v.example == "" {
		v.example = describe()
	}
}

func (v *findings) checkChildren(want *batch, key string, children []Child, size int) {
	byID := func(a, b Child) int { return strings.Compare(a.ChildID, b.ChildID) }
	if !slices.IsSortedFunc(children, byID) {
		v.note(&v.faults.Unordered, 1, func() string { return "the children of " + key + " are not in order of childId" })
		slices.SortStableFunc(children, byID)
	}
	found := 0
	for i, child := range children {
		id, known := parseID(child.ChildID, childPrefix, len(want.children))
		switch {
		case !known || !want.children[id].exists || want.children[id].parent != v.parent:
			v.note(&v.faults.StrayChildren, 1, func() string { return child.ChildID + " does not belong to " + key })
		case i > 0 && children[i-1].ChildID == child.ChildID:
			v.note(&v.faults.DoubledChildren, 1, func() string { return child.ChildID + " is repeated in " + key })
		default:
			found++
			if !child.shows(id, want.children[id]) || child.ParentID == nil || *child.ParentID != key {
				v.note(&v.faults.StaleChildren, 1, func() string { return child.ChildID + " in " + key + " differs from its last input record" })
			}
		}
	}
	v.note(&v.faults.LostChildren, size-found, func() string { return fmt.Sprintf("%s lacks %d of its %d children", key, size-found, size) })
}
