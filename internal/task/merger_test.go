package task_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/processor"
)

// inTimeOrder passes records through a repartition, and then through a step that goes by time.
func inTimeOrder(t *testing.T) []*task.Sub {
	b := topology.New()
	kstream.To(processor.ProcessValues(kstream.Repartition(kstream.From(b, in), "moved"), "ordered",
		func(c *processor.ValueContext[string], r topology.Record[string, string]) error {
			c.Forward(r.Value)
			return nil
		}, topology.MaxTimeJump(time.Hour)), out)
	return operatortest.Plan(t, b).Subs
}

// envelopesOf returns what one of several upstream tasks writes for some records, a commit for each batch.
func envelopesOf(t *testing.T, sub *task.Sub, partition int32, env task.Env, batches ...[]task.Record) (envelopes []task.Record) {
	env.WriterID, env.Placements = []byte{byte(partition)}, &task.Placements{}
	task, err := task.NewTask(sub, partition, env, task.Checkpoint{Offsets: map[string]int64{}})
	operatortest.Must(t, err)
	for _, batch := range batches {
		task.Feed(0, batch, false)
		operatortest.Must(t, task.Run(operatortest.Unlimited))
		work, err := task.Seal(operatortest.Unlimited)
		operatortest.Must(t, err)
		envelopes = append(envelopes, work.Writes[0].Records...)
	}
	return envelopes
}

func numbered(log []task.Record) []task.Record {
	for i := range log {
		log[i].Offset = int64(i)
	}
	return log
}

// countedFile counts the files that are open.
type countedFile struct {
	task.SpillFile
	open *int
}

func (f countedFile) Close() error {
	*f.open--
	return f.SpillFile.Close()
}

func TestRowsComeInTimeOrderHoweverTheirTasksInterleaveAndWhereverTheReaderRestarts(t *testing.T) {
	const channels, rows = 3, 240
	for seed := range uint64(20) {
		random, subs := rand.New(rand.NewPCG(seed, 0)), inTimeOrder(t)
		env := task.Env{Partitions: map[string]int32{"in": channels, moved: 1}, Limits: map[string]int{moved: 400}}
		var sent [channels][]task.Record
		var want []string
		for at := range int64(rows) {
			value := fmt.Sprint(at, strings.Repeat(".", 600*random.IntN(20)/19)) // some go in pieces
			from := min(random.IntN(channels+3), channels-1)
			sent[from] = append(sent[from], task.Record{Key: []byte("k"), Value: []byte(value), Offset: at, Time: at})
			want = append(want, "k="+value)
		}
		var written [channels][]task.Record
		for from := range sent {
			last := task.Record{Key: []byte("k"), Value: []byte("last"), Offset: rows, Time: rows + int64(from)}
			written[from] = envelopesOf(t, subs[0], int32(from), env, slices.Collect(slices.Chunk(append(sent[from], last), 1+random.IntN(20)))...)
		}
		var log []task.Record
		for len(slices.Concat(written[:]...)) > 0 {
			from := random.IntN(channels)
			n := min(random.IntN(40), len(written[from]))
			log, written[from] = append(log, written[from][:n]...), written[from][n:]
		}
		numbered(log)

		open, made := 0, 0
		env.MergeBytes, env.Spill = 1000, func() (task.SpillFile, error) {
			open, made = open+1, made+1
			file, err := os.CreateTemp(t.TempDir(), "")
			return countedFile{file, &open}, err
		}
		reader := operatortest.StartTask(t, subs[1], env)
		var got []string
		for fed := 0; fed < len(log) || reader.Ready(); {
			next := min(fed+random.IntN(30), len(log))
			reader.Feed(0, slices.Clone(log[fed:next]), false)
			operatortest.Must(t, reader.Run(operatortest.Budget(1+random.IntN(30))))
			work := reader.Commit(operatortest.Unlimited)
			got, fed = append(got, operatortest.Written(work)...), next
			if random.IntN(25) == 0 {
				reader.Close()
				reader.Restart()
				fed = int(work.Checkpoint.Offsets[moved])
			}
		}
		reader.Close()
		// The other two wait for the first task, which may yet give an earlier row.
		if !slices.Equal(got, append(want, "k=last")) || made == 0 || open != 0 {
			t.Fatalf("seed %d: %d of %d files are open, and the rows are %.20q", seed, open, made, got)
		}
	}
}

func TestRowsThatAReleaseWithoutWatermarksLeftAreTakenOnceAndFirst(t *testing.T) {
	oldWriter, oldReader := startShuffle(t, task.Env{})
	operatortest.Must(t, oldWriter.Process(0, operatortest.Log(0, "a=1", "b=2", "c=3", "d=4")...))
	log := oldWriter.Commit(operatortest.Unlimited).Writes[0].Records
	oldReader.Feed(0, slices.Clone(log), false)
	operatortest.Must(t, oldReader.Run(operatortest.Budget(2)))
	checkpoint := wantCommit(t, oldReader, "a=1", "b=2")

	subs := inTimeOrder(t)
	env := task.Env{Partitions: map[string]int32{"in": 1, moved: 1, "out": 1}}
	log = numbered(append(log, envelopesOf(t, subs[0], 0, env, operatortest.Log(4, "e=5"))...))
	var got []string
	for range 4 {
		reader, err := task.NewTask(subs[1], 0, env, checkpoint)
		operatortest.Must(t, err)
		reader.Feed(0, slices.Clone(log[checkpoint.Offsets[moved]:]), false)
		operatortest.Must(t, reader.Run(operatortest.Budget(1)))
		work, err := reader.Seal(operatortest.Unlimited)
		operatortest.Must(t, err)
		got, checkpoint = append(got, operatortest.Written(work)...), work.Checkpoint
	}
	operatortest.WantEqual(t, got, []string{"c=3", "d=4", "e=5"})
	operatortest.WantEqual(t, checkpoint.Offsets[moved], 2)
}

func TestAReleaseThatNoLongerGoesByTimeReadsWhatTheLastOneLeft(t *testing.T) {
	subs := inTimeOrder(t)
	env := task.Env{Partitions: map[string]int32{"in": 2, moved: 1, "out": 1}}
	log := numbered(slices.Concat(
		envelopesOf(t, subs[0], 0, env, operatortest.Log(5, "a=5", "b=6")),
		envelopesOf(t, subs[0], 1, env, operatortest.Log(1, "c=1"))))
	timed := operatortest.StartTask(t, subs[1], env)
	operatortest.Must(t, timed.Process(0, slices.Clone(log)...))
	checkpoint := wantCommit(t, timed, "c=1")

	b := topology.New()
	kstream.To(kstream.Repartition(kstream.From(b, in), "moved"), out)
	for _, c := range []struct {
		from task.Checkpoint
		want []string
	}{
		{checkpoint, []string{"a=5", "b=6"}},
		{task.Checkpoint{Offsets: map[string]int64{}}, []string{"a=5", "b=6", "c=1"}},
	} {
		plain, err := task.NewTask(operatortest.Plan(t, b).Subs[1], 0, env, c.from)
		operatortest.Must(t, err)
		plain.Feed(0, slices.Clone(log), false)
		operatortest.Must(t, plain.Run(operatortest.Unlimited))
		work, err := plain.Seal(operatortest.Unlimited)
		operatortest.Must(t, err)
		operatortest.WantEqual(t, operatortest.Written(work), c.want)
	}
}

func TestAStepThatARecordFromTheFutureHadMovedComesBackToThePresent(t *testing.T) {
	for saved, want := range map[int64]int64{500: 500, 1e12: 1000} {
		from := task.Checkpoint{Offsets: map[string]int64{}, Clocks: map[string]int64{"ordered": saved}}
		task, err := task.NewTask(inTimeOrder(t)[1], 0, task.Env{Today: func() int64 { return 1000 }}, from)
		operatortest.Must(t, err)
		operatortest.WantEqual(t, task.Watermarks()[0].Time, want)
	}
}

func TestARecordAheadOfTheWallClockDoesNotFreezeItsInput(t *testing.T) {
	b := topology.New()
	kstream.To(kstream.Merge(kstream.From(b, in), kstream.From(b, operatortest.Strings("other"))), out)
	task := operatortest.StartTask(t, operatortest.Plan(t, b).Subs[0], task.Env{Today: func() int64 { return 1000 }})
	task.Feed(0, at(1e6, 2), false)
	operatortest.Must(t, task.Process(1, at(1, 3)...))
	wantCommit(t, task, "t=1000000", "t=1", "t=2", "t=3")
}

func TestAReaderThatComesToGoByTimeResumesWithinAnEnvelope(t *testing.T) {
	subs := inTimeOrder(t)
	env := task.Env{Partitions: map[string]int32{"in": 1, moved: 1, "out": 1}}
	log := envelopesOf(t, subs[0], 0, env, operatortest.Log(0, "a=1", "b=2", "c=3"))
	_, plain := startShuffle(t, task.Env{})
	plain.Feed(0, slices.Clone(log), false)
	operatortest.Must(t, plain.Run(operatortest.Budget(2)))

	timed, err := task.NewTask(subs[1], 0, env, wantCommit(t, plain, "a=1", "b=2"))
	operatortest.Must(t, err)
	timed.Feed(0, log, false)
	operatortest.Must(t, timed.Run(operatortest.Unlimited))
	work, err := timed.Seal(operatortest.Unlimited)
	operatortest.Must(t, err)
	operatortest.WantEqual(t, operatortest.Written(work), []string{"c=3"})
}
