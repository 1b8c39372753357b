package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// verdict is what is wrong with one live output record.
type verdict struct {
	parent  int32 // whose family the record is; noParent if it should not exist
	faults  Faults
	example string
}

// note counts a fault, and describes it only if it is the record's first.
func (v *verdict) note(count *int, n int, describe func() string) {
	*count += n
	if n > 0 && v.example == "" {
		v.example = describe()
	}
}

// judge compares one live record with the batch computation, whose familySizes are sizes.
func (j *Job) judge(ctx context.Context, at slot, value []byte, sizes []int32) (*verdict, error) {
	v := &verdict{parent: noParent}
	var got Family
	key, err := decode[string](ctx, j.output.decoder, []byte(at.key))
	if err == nil {
		got, err = decode[Family](ctx, j.output.decoder, value)
	}
	if errors.Is(err, errMalformed) {
		v.note(&v.faults.Malformed, 1, func() string { return fmt.Sprintf("the record %q in %s is %v", at.key, at.Topic, err) })
		return v, nil
	}
	if err != nil {
		return nil, err
	}

	id, known := parseID(key, parentPrefix, len(j.want.parents))
	if !known || !j.want.parents[id].exists || at.Topic != j.cfg.familiesTopic(j.cfg.Spec.kindOf(id)) {
		v.note(&v.faults.StrayParents, 1, func() string { return fmt.Sprintf("%s should not be in %s", key, at.Topic) })
		v.faults.StrayChildren = len(got.Children)
		return v, nil
	}
	v.parent = id
	if !got.shows(&j.cfg.Spec, id, j.want.parents[id]) {
		v.note(&v.faults.StaleParents, 1, func() string { return key + " differs from its last input record" })
	}
	v.judgeChildren(j.want, key, got.Children, int(sizes[id]))
	return v, nil
}

func (v *verdict) judgeChildren(want *batch, key string, children []Child, size int) {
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

// compare judges the output that has been read.
func (j *Job) compare(ctx context.Context) (Report, error) {
	report := Report{Records: j.output.records}
	add := func(v *verdict) {
		report.add(v.faults)
		// The least, so that map order does not choose.
		report.Example = min(cmp.Or(report.Example, v.example), cmp.Or(v.example, report.Example))
	}
	sizes := j.want.familySizes()
	copies := make([]int32, len(sizes))
	for at, e := range j.output.live {
		if e.verdict == nil || e.judgedAt != j.loaded {
			v, err := j.judge(ctx, at, e.value, sizes)
			if err != nil {
				return Report{}, err
			}
			e.verdict, e.judgedAt = v, j.loaded
		}
		if !e.verdict.faults.OK() {
			add(e.verdict)
		}
		if e.verdict.parent != noParent {
			copies[e.verdict.parent]++
		}
	}

	var whole verdict
	for id, parent := range j.want.parents {
		if !parent.exists {
			continue
		}
		report.Families++
		report.Children += int(sizes[id])
		if copies[id] == 0 {
			whole.note(&whole.faults.MissingParents, 1, func() string { return parentID(int32(id)) + " has no family in the output" })
			whole.faults.LostChildren += int(sizes[id])
		} else {
			whole.note(&whole.faults.DoubledParents, int(copies[id])-1, func() string {
				return parentID(int32(id)) + " is live under several partitions or key encodings"
			})
		}
	}
	add(&whole)
	if j.history != nil {
		if err := j.judgeHistory(ctx); err != nil {
			return Report{}, err
		}
		add(j.history.outstanding())
		add(&j.history.verdict)
		report.Records += j.history.totalsRead
		// The first wrong record is nearer to the cause than what it has led to.
		report.Example = cmp.Or(j.history.verdict.example, report.Example)
		report.Irreparable = !j.history.verdict.faults.OK()
	}
	return report, nil
}
