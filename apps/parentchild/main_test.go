package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/internal/testing/leakcheck"
)

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	leakcheck.Main(m)
}

func TestSignalStopsTheProgramCleanly(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			c := kafkatest.Fake(t)
			job := newJob(t, c, workload.Config{Spec: workload.Typical(500)})
			load(t, job, job.Len())

			p := startProcess(t, flagsFor(c, "collect", t.TempDir())...)
			p.awaitFamilies(t, job)
			p.signal(t, signal)

			if code := p.exitCode(t); code != 0 {
				t.Errorf("exit code %d, want 0", code)
			}
			checkFamilies(t, job)
		})
	}
}

func TestPlanSaysWhatAStartWouldDoAndAGenerationChangesTheStyle(t *testing.T) {
	c := kafkatest.Fake(t)
	job := newJob(t, c, workload.Config{Spec: workload.Typical(500)})
	load(t, job, job.Len())
	wantPlan := func(want string, flags ...string) {
		t.Helper()
		p := startProcess(t, append(flags, "--plan")...)
		if code := p.exitCode(t); code != 0 || !strings.Contains(p.stdout.String(), want) {
			t.Errorf("exit code %d, and the plan lacks %q:\n%s", code, want, &p.stdout)
		}
	}
	first, second := flagsFor(c, "collect", t.TempDir()), append(flagsFor(c, "table", t.TempDir()), "--generation", "2")

	wantPlan("create topic "+c.Prefix+"families-a", first...)
	wantPlan("create topic "+c.Prefix+"families-a", first...)
	old := startProcess(t, first...)
	old.awaitFamilies(t, job)
	wantPlan("nothing changes", first...)
	wantPlan("build everything beside generation 1", second...)

	next := startProcess(t, second...)
	if code := old.exitCode(t); code != 0 {
		t.Errorf("the last generation's exit code is %d, want 0", code)
	}
	kafkatest.Eventually(t, "the new one has cleaned up", func() bool { return strings.Contains(next.log.String(), "no longer needed") })
	checkFamilies(t, job)
}

func TestMissingInputExitsWithOneAndNamesTheTopic(t *testing.T) {
	c := kafkatest.Fake(t)

	p := startProcess(t, flagsFor(c, "collect", t.TempDir())...)

	if code := p.exitCode(t); code != 1 {
		t.Errorf("exit code %d, want 1", code)
	}
	if want := `input topic "` + c.Prefix + `children" does not exist`; !strings.Contains(p.log.String(), want) {
		t.Errorf("standard error lacks %q", want)
	}
}

func TestBadFlagExitsWithTwoAndPointsToHelp(t *testing.T) {
	p := startProcess(t, "--style", "rows")

	if code := p.exitCode(t); code != 2 {
		t.Errorf("exit code %d, want 2", code)
	}
	if got := p.log.String(); !strings.Contains(got, `--style "rows"`) || !strings.Contains(got, "parentchild --help") {
		t.Error("standard error does not name the flag and --help")
	}
	if got := p.stdout.String(); got != "" {
		t.Errorf("standard output has %q, want nothing", got)
	}
}

func TestHelpExitsWithZeroAndListsTheFlags(t *testing.T) {
	p := startProcess(t, "--help")

	if code := p.exitCode(t); code != 0 {
		t.Errorf("exit code %d, want 0", code)
	}
	for _, flag := range []string{"--brokers", "--registry", "--app-id", "--state-dir", "--prefix", "--topic-config", "--style"} {
		if !strings.Contains(p.stdout.String(), flag) {
			t.Errorf("the help lacks %s:\n%s", flag, &p.stdout)
		}
	}
}
