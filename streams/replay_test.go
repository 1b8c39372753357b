package streams_test

import "testing"

const replayRecords = 30_000

// replayInParallel lets the runs overlap, since most of their time is spent waiting.
func replayInParallel(t *testing.T, skewed bool, run func(*replayRun)) {
	t.Parallel()
	forEachReplayJob(t, func(t *testing.T, job string) {
		t.Parallel()
		r := newReplay(t, job, replayRecords, skewed)
		run(r)
		r.finish()
	})
}

func TestKafkaReplayAfterARekeyIsExact(t *testing.T) {
	replayInParallel(t, false, (*replayRun).runAlone)
}

func TestKafkaReplayAfterARekeyIsExactThroughKill9(t *testing.T) {
	replayInParallel(t, false, (*replayRun).runWithKills)
}

func TestKafkaReplayOfOneFullPartitionIsExact(t *testing.T) {
	replayInParallel(t, true, (*replayRun).runAlone)
}
