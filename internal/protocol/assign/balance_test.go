package assign

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

var release = []Sub{{Inputs: []string{"a", "b"}, Partitions: 12, Stateful: true}, {Inputs: []string{"c"}, Partitions: 5}}

// A group plays the instances: they do as they are told, and report it.
type group struct {
	t       *testing.T
	members []Member
	end     int64 // of every changelog
	moves   int   // of a task away from a member that is still there
	cold    int   // tasks that began with a member that was behind another
}

func (g *group) join(subs []Sub, workers, standbys int) {
	g.members = append(g.members, Member{Workers: workers, Standbys: standbys, Subs: subs, Tasks: map[Task]TaskState{}})
}

// round reports whether another is due.
func (g *group) round() (again bool) {
	g.t.Helper()
	before := slices.Clone(g.members)
	for m, share := range Balance(g.members) {
		tasks := maps.Clone(g.members[m].Tasks)
		for task, role := range share {
			again = again || role == Incoming || role == Warming
			tasks[task] = before[m].Tasks[task]
			if role == Active {
				g.checkStart(before, m, task)
			}
		}
		for task, s := range tasks {
			if s.Role == Active && share[task] != Active {
				g.moves, again = g.moves+1, true
			}
			s.Role, s.Current = share[task], s.Current && share[task] != ""
			tasks[task] = s
		}
		g.members[m].Tasks = tasks
	}
	return again
}

func (g *group) checkStart(before []Member, m int, task Task) {
	g.t.Helper()
	own := before[m].Tasks[task]
	for other := range before {
		theirs := before[other].Tasks[task]
		if other != m && theirs.Role == Active {
			g.t.Fatalf("member %d is given %v while member %d may commit it", m, task, other)
		}
		if theirs.Position > own.Position && !own.Current && own.Role != Active {
			g.cold++
		}
	}
}

// work lets the changelogs grow, and all who follow them catch up.
func (g *group) work() {
	g.end += 1_000_000
	for _, m := range g.members {
		for task, s := range m.Tasks {
			if s.Role != "" && m.Sub(task.Sub).Stateful {
				s.Position, s.Current = g.end, true
				m.Tasks[task] = s
			}
		}
	}
}

func (g *group) converge() {
	g.t.Helper()
	for rounds := 0; g.round(); rounds++ {
		g.work()
		if rounds > 8 {
			g.t.Fatalf("no end of rounds: %v", g.members)
		}
	}
	g.work()
}

func (g *group) counts(role Role, sub string) (counts []int) {
	for _, m := range g.members {
		n := 0
		for task, s := range m.Tasks {
			if s.Role == role && (sub == "" || task.Sub == sub) {
				n++
			}
		}
		counts = append(counts, n)
	}
	return counts
}

func (g *group) want(role Role, sub string, want ...int) {
	g.t.Helper()
	if got := g.counts(role, sub); !slices.Equal(got, want) {
		g.t.Fatalf("%s tasks of %q: got %v, want %v", role, sub, got, want)
	}
}

func converged(t *testing.T, members, standbys int) *group {
	g := &group{t: t}
	for range members {
		g.join(release, 2, standbys)
	}
	g.converge()
	return g
}

func sum(counts []int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

func TestATaskMovesToANewMemberOnlyOnceThatHasCaughtUp(t *testing.T) {
	g := converged(t, 2, 0)
	g.join(release, 2, 0)
	for range 3 {
		g.round()
		g.want(Active, "a", 6, 6, 0)
		g.want(Warming, "a", 0, 0, 4)
	}
	g.want(Active, "c", 2, 2, 1)
	g.work()
	g.round()
	g.want(Active, "a", 4, 4, 0)
	g.want(Incoming, "a", 0, 0, 4)
	g.round()
	g.want(Active, "a", 4, 4, 4)
	if g.moves != 5 {
		t.Errorf("%d tasks moved, want only the 5 that the new member takes", g.moves)
	}
}

func TestStandbysTakeOverInOneRound(t *testing.T) {
	g := converged(t, 3, 1)
	g.want(Standby, "a", 4, 4, 4)
	g.want(Standby, "c", 0, 0, 0)
	g.members = g.members[1:]
	g.round()
	if active := sum(g.counts(Active, "a")) + sum(g.counts(Incoming, "a")); active != 12 || g.cold > 0 {
		t.Errorf("%d tasks have a member, %d of them one that must restore; want 12 and 0", active, g.cold)
	}
}

func TestTasksReturnToTheDisksThatHoldThem(t *testing.T) {
	g := converged(t, 3, 0)
	slices.Reverse(g.members)
	want := Balance(g.members)
	for _, m := range g.members {
		for task, s := range m.Tasks {
			m.Tasks[task] = TaskState{Position: s.Position}
		}
	}
	for m, share := range Balance(g.members) {
		for task := range share {
			if task.Sub == "a" && want[m][task] != Active {
				t.Errorf("member %d got %v, whose state is elsewhere", m, task)
			}
		}
	}
}

func TestAnOwnerWithAWipedDiskGivesWayToItsStandbys(t *testing.T) {
	g := converged(t, 2, 1)
	for task, s := range g.members[0].Tasks {
		g.members[0].Tasks[task] = TaskState{Role: s.Role}
	}
	g.round()
	g.round()
	g.want(Active, "a", 0, 12)
	g.converge()
	g.want(Active, "a", 6, 6)
}

func TestSharesFollowWorkers(t *testing.T) {
	g := &group{t: t}
	g.join(release, 2, 0)
	g.join(release, 6, 0)
	g.converge()
	g.want(Active, "a", 3, 9)
}

func TestSharesFollowMeasuredLoad(t *testing.T) {
	g := converged(t, 2, 0)
	hot := Task{"a", 0}
	for _, m := range g.members {
		for task, s := range m.Tasks {
			s.Load = new(0.05)
			if task == hot {
				s.Load = new(0.9)
			}
			m.Tasks[task] = s
		}
	}
	g.converge()
	for m, n := range g.counts(Active, "") {
		if g.members[m].Tasks[hot].Role == Active && n > 4 {
			t.Errorf("the member with the hot task has %d of the 17", n)
		}
	}
}

func TestAMemberRunsOnlyWhatItsReleaseHas(t *testing.T) {
	g := converged(t, 2, 1)
	g.join(append(slices.Clone(release), Sub{Inputs: []string{"new"}, Partitions: 4, Stateful: true}), 2, 1)
	g.converge()
	g.want(Active, "new", 0, 0, 4)
	g.want(Standby, "new", 0, 0, 0)
}

func TestReleasesThatCutATopicDifferentlyNeverBothReadIt(t *testing.T) {
	g := converged(t, 1, 0)
	g.join([]Sub{release[0], {Inputs: []string{"b2", "c"}, Partitions: 5}}, 2, 0)
	g.round()
	g.want(Active, "b2", 0, 0)
	g.want(Active, "c", 0, 0)
	g.round()
	g.want(Active, "b2", 0, 5)
}

func TestATaskThatTwoClaimGoesToNeither(t *testing.T) {
	g := converged(t, 1, 0)
	g.members = append(g.members, g.members[0])
	g.round()
	g.want(Active, "", 0, 0)
}

func TestAnyRunOfJoinsAndLossesConvergesEvenAndStays(t *testing.T) {
	for seed := range uint64(200) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			standbys := random.IntN(3)
			g := converged(t, 1, standbys)
			for range 10 {
				if n := len(g.members); n > 1 && random.IntN(3) == 0 {
					gone := random.IntN(n)
					g.members = slices.Delete(g.members, gone, gone+1)
				} else {
					g.join(release, 2, standbys)
				}
				if random.IntN(3) == 0 {
					g.round() // the next change comes in mid-move
					continue
				}
				g.converge()
				g.checkConverged(standbys)
			}
		})
	}
}

func (g *group) checkConverged(standbys int) {
	g.t.Helper()
	for sub, tasks := range map[string]int{"a": 12, "c": 5, "": 17} {
		if counts := g.counts(Active, sub); sum(counts) != tasks || slices.Max(counts)-slices.Min(counts) > 1 {
			g.t.Fatalf("active tasks of %q are spread as %v", sub, counts)
		}
	}
	if counts := g.counts(Standby, ""); sum(counts) != 12*min(standbys, len(g.members)-1) || slices.Max(counts)-slices.Min(counts) > 2 {
		g.t.Fatalf("%d standbys each are spread as %v", standbys, counts)
	}
	before := slices.Clone(g.members)
	if g.round() || !reflect.DeepEqual(before, g.members) || g.cold > 0 {
		g.t.Fatalf("one more round changed something, or %d tasks began cold", g.cold)
	}
}

func TestAReportSurvivesJSON(t *testing.T) {
	sent := converged(t, 2, 1).members[0]
	text, err := json.Marshal(sent)
	var got Member
	if err == nil {
		err = json.Unmarshal(text, &got)
	}
	if err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %v, %v from %s", got, err, text)
	}
}
