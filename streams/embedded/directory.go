package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A directory is a Config.Dir that this Cluster holds.
type directory struct {
	broker  string // kfake's part
	lock    *flock.Flock
	journal *journal
}

func openDirectory(path string, registry http.Handler) (*directory, error) {
	d := &directory{broker: filepath.Join(path, "broker")}
	d.lock = flock.New(filepath.Join(d.broker, "lock"))
	locked := false
	err := os.MkdirAll(d.broker, 0o755)
	if err == nil {
		locked, err = d.lock.TryLock()
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("embedded cluster cannot use the directory %q: %w; choose one that it may write to", path, err)
	case !locked:
		return nil, fmt.Errorf("the directory %q is in use by another embedded cluster; stop that one, or choose another directory", path)
	}
	if d.journal, err = openJournal(filepath.Join(path, "registry.jsonl"), registry); err != nil {
		_ = d.lock.Unlock()
		return nil, fmt.Errorf("embedded registry cannot start: %w; fix that file, or choose another directory", err)
	}
	return d, nil
}

// running names the file that is there from a start until a clean close.
func (d *directory) running() string { return filepath.Join(d.broker, "running") }

// markClosed has no error, since a mark that stays only makes the next start recover.
func (d *directory) markClosed() { _ = os.Remove(d.running()) }

func (d *directory) release() error { return errors.Join(d.journal.close(), d.lock.Unlock()) }

func (d *directory) startBroker(opts []kfake.Opt) (broker *kfake.Cluster, err error) {
	if _, err = os.Stat(d.running()); err == nil {
		err = abortOpenTransactions(d.broker)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = os.WriteFile(d.running(), nil, 0o644)
	}
	if err == nil {
		broker, err = newBroker(append(opts, kfake.DataDir(d.broker))...)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot load %q: %w; fix that, or choose another directory", d.broker, err)
	}
	keepLastOffsets(broker)
	return broker, nil
}

// keepLastOffsets stops DeleteRecords one short of a partition's end. kfake starts an
// emptied partition at offset 0 when it is loaded, which is behind every group's
// position, and an app empties its repartition topics all the time.
func keepLastOffsets(broker *kfake.Cluster) {
	broker.ControlKey(kmsg.DeleteRecords.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		for _, topic := range request.(*kmsg.DeleteRecordsRequest).Topics {
			for i := range topic.Partitions {
				p := &topic.Partitions[i]
				if info := broker.PartitionInfo(topic.Topic, p.Partition); info != nil && (p.Offset == -1 || p.Offset == info.HighWatermark) {
					p.Offset = max(info.HighWatermark-1, 0)
				}
			}
		}
		return nil, nil, false // the broker goes on with the changed request, and this stays in place
	})
}
