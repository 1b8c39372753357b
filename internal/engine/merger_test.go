package engine_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow/flowtest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/processor"
)

// inTimeOrder passes records through a repartition, and then through a step that goes by time.
func inTimeOrder(t *testing.T) []*engine.Sub {
	b := topology.New()
	kstream.To(processor.ProcessValues(kstream.Repartition(kstream.From(b, in), "moved"), "ordered",
		func(c *processor.ValueContext[string], r topology.Record[string, string]) error {
			c.Forward(r.Value)
			return nil
		}, topology.MaxTimeJump(time.Hour)), out)
	return flowtest.Plan(t, b).Subs
}

// envelopesOf returns what one of several upstream tasks writes for some records, a commit for each batch.
func envelopesOf(t *testing.T, sub *engine.Sub, partition int32, env engine.Env, batches ...[]engine.Record) (envelopes []engine.Record) {
	env.WriterID, env.KeyHeaders = []byte{byte(partition)}, &engine.KeyHeaders{}
	task, err := engine.NewTask(sub, partition, env, engine.Checkpoint{Offsets: map[string]int64{}})
	flowtest.Must(t, err)
	for _, batch := range batches {
		task.Feed(0, batch, false)
		flowtest.Must(t, task.Run(flowtest.Unlimited))
		work, err := task.Seal(flowtest.Unlimited)
		flowtest.Must(t, err)
		envelopes = append(envelopes, work.Writes[0].Records...)
	}
	return envelopes
}

func numbered(log []engine.Record) []engine.Record {
	for i := range log {
		log[i].Offset = int64(i)
	}
	return log
}

// countedFile counts the files that are open.
type countedFile struct {
	engine.SpillFile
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
		env := engine.Env{Partitions: map[string]int32{"in": channels, moved: 1}, Limits: map[string]int{moved: 400}}
		var sent [channels][]engine.Record
		var want []string
		for at := range int64(rows) {
			value := fmt.Sprint(at, strings.Repeat(".", 600*random.IntN(20)/19)) // some go in pieces
			from := min(random.IntN(channels+3), channels-1)
			sent[from] = append(sent[from], engine.Record{Key: []byte("k"), Value: []byte(value), Offset: at, Time: at})
			want = append(want, "k="+value)
		}
		var written [channels][]engine.Record
		for from := range sent {
			last := engine.Record{Key: []byte("k"), Value: []byte("last"), Offset: rows, Time: rows + int64(from)}
			written[from] = envelopesOf(t, subs[0], int32(from), env, slices.Collect(slices.Chunk(append(sent[from], last), 1+random.IntN(20)))...)
		}
		var log []engine.Record
		for len(slices.Concat(written[:]...)) > 0 {
			from := random.IntN(channels)
			n := min(random.IntN(40), len(written[from]))
			log, written[from] = append(log, written[from][:n]...), written[from][n:]
		}
		numbered(log)

		open, made := 0, 0
		env.MergeBytes, env.Spill = 1000, func() (engine.SpillFile, error) {
			open, made = open+1, made+1
			file, err := os.CreateTemp(t.TempDir(), "")
			return countedFile{file, &open}, err
		}
		reader := flowtest.StartTask(t, subs[1], env)
		var got []string
		for fed := 0; fed < len(log) || reader.Ready(); {
			next := min(fed+random.IntN(30), len(log))
			reader.Feed(0, slices.Clone(log[fed:next]), false)
			flowtest.Must(t, reader.Run(flowtest.Budget(1+random.IntN(30))))
			work := reader.Commit(flowtest.Unlimited)
			got, fed = append(got, flowtest.Written(work)...), next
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
	oldWriter, oldReader := startShuffle(t, engine.Env{})
	flowtest.Must(t, oldWriter.Process(0, flowtest.Log(0, "a=1", "b=2", "c=3", "d=4")...))
	log := oldWriter.Commit(flowtest.Unlimited).Writes[0].Records
	oldReader.Feed(0, slices.Clone(log), false)
	flowtest.Must(t, oldReader.Run(flowtest.Budget(2)))
	checkpoint := wantCommit(t, oldReader, "a=1", "b=2")

	subs := inTimeOrder(t)
	env := engine.Env{Partitions: map[string]int32{"in": 1, moved: 1, "out": 1}}
	log = numbered(append(log, envelopesOf(t, subs[0], 0, env, flowtest.Log(4, "e=5"))...))
	var got []string
	for range 4 {
		reader, err := engine.NewTask(subs[1], 0, env, checkpoint)
		flowtest.Must(t, err)
		reader.Feed(0, slices.Clone(log[checkpoint.Offsets[moved]:]), false)
		flowtest.Must(t, reader.Run(flowtest.Budget(1)))
		work, err := reader.Seal(flowtest.Unlimited)
		flowtest.Must(t, err)
		got, checkpoint = append(got, flowtest.Written(work)...), work.Checkpoint
	}
	flowtest.WantEqual(t, got, []string{"c=3", "d=4", "e=5"})
	flowtest.WantEqual(t, checkpoint.Offsets[moved], 2)
}

func TestAReleaseThatNoLongerGoesByTimeReadsWhatTheLastOneLeft(t *testing.T) {
	subs := inTimeOrder(t)
	env := engine.Env{Partitions: map[string]int32{"in": 2, moved: 1, "out": 1}}
	log := numbered(slices.Concat(
		envelopesOf(t, subs[0], 0, env, flowtest.Log(5, "a=5", "b=6")),
		envelopesOf(t, subs[0], 1, env, flowtest.Log(1, "c=1"))))
	timed := flowtest.StartTask(t, subs[1], env)
	flowtest.Must(t, timed.Process(0, slices.Clone(log)...))
	checkpoint := wantCommit(t, timed, "c=1")

	b := topology.New()
	kstream.To(kstream.Repartition(kstream.From(b, in), "moved"), out)
	for _, c := range []struct {
		from engine.Checkpoint
		want []string
	}{
		{checkpoint, []string{"a=5", "b=6"}},
		{engine.Checkpoint{Offsets: map[string]int64{}}, []string{"a=5", "b=6", "c=1"}},
	} {
		plain, err := engine.NewTask(flowtest.Plan(t, b).Subs[1], 0, env, c.from)
		flowtest.Must(t, err)
		plain.Feed(0, slices.Clone(log), false)
		flowtest.Must(t, plain.Run(flowtest.Unlimited))
		work, err := plain.Seal(flowtest.Unlimited)
		flowtest.Must(t, err)
		flowtest.WantEqual(t, flowtest.Written(work), c.want)
	}
}

func TestAStepThatARecordFromTheFutureHadMovedComesBackToThePresent(t *testing.T) {
	for saved, want := range map[int64]int64{500: 500, 1e12: 1000} {
		from := engine.Checkpoint{Offsets: map[string]int64{}, Clocks: map[string]int64{"ordered": saved}}
		task, err := engine.NewTask(inTimeOrder(t)[1], 0, engine.Env{Today: func() int64 { return 1000 }}, from)
		flowtest.Must(t, err)
		flowtest.WantEqual(t, task.Watermarks()[0].Time, want)
	}
}

func TestARecordAheadOfTheWallClockDoesNotFreezeItsInput(t *testing.T) {
	b := topology.New()
	kstream.To(kstream.Merge(kstream.From(b, in), kstream.From(b, flowtest.Strings("other"))), out)
	task := flowtest.StartTask(t, flowtest.Plan(t, b).Subs[0], engine.Env{Today: func() int64 { return 1000 }})
	task.Feed(0, at(1e6, 2), false)
	flowtest.Must(t, task.Process(1, at(1, 3)...))
	wantCommit(t, task, "t=1000000", "t=1", "t=2", "t=3")
}

func TestAReaderThatComesToGoByTimeResumesWithinAnEnvelope(t *testing.T) {
	subs := inTimeOrder(t)
	env := engine.Env{Partitions: map[string]int32{"in": 1, moved: 1, "out": 1}}
	log := envelopesOf(t, subs[0], 0, env, flowtest.Log(0, "a=1", "b=2", "c=3"))
	_, plain := startShuffle(t, engine.Env{})
	plain.Feed(0, slices.Clone(log), false)
	flowtest.Must(t, plain.Run(flowtest.Budget(2)))

	timed, err := engine.NewTask(subs[1], 0, env, wantCommit(t, plain, "a=1", "b=2"))
	flowtest.Must(t, err)
	timed.Feed(0, log, false)
	flowtest.Must(t, timed.Run(flowtest.Unlimited))
	work, err := timed.Seal(flowtest.Unlimited)
	flowtest.Must(t, err)
	flowtest.WantEqual(t, flowtest.Written(work), []string{"c=3"})
}
