//go:build integration

package postgres_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// A sinkAudit is a table whose trigger notes each write, since an upsert hides a double.
type sinkAudit struct {
	*sinkRig
	key, value func(...any) []byte
}

func newSinkAudit(t *testing.T, db *dbtest.Postgres, partitions int) *sinkAudit {
	db.Exec(`DROP TABLE IF EXISTS audited, writes;
		CREATE TABLE audited (id int PRIMARY KEY, version int);
		CREATE TABLE writes (id int, version int);
		CREATE OR REPLACE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO writes VALUES (new.id, new.version); RETURN NULL; END';
		CREATE TRIGGER note AFTER INSERT OR UPDATE ON audited FOR EACH ROW EXECUTE FUNCTION note()`)
	r := newSinkRig(t, db, "audited", partitions)
	r.config.ClientOptions = []kgo.Opt{kgo.HeartbeatInterval(100 * time.Millisecond)}
	return &sinkAudit{r, r.schema("id int"), r.schema("version int")}
}

func (a *sinkAudit) publish(from, to, version int) {
	var parts [][]byte
	for id := from; id < to; id++ {
		parts = append(parts, a.key(id), a.value(version))
	}
	a.send(parts...)
}

func (a *sinkAudit) count(query string) int {
	n, err := strconv.Atoi(a.db.Texts("SELECT count(*)::text FROM " + query)[0])
	a.check(err)
	return n
}

func (a *sinkAudit) doubles() int {
	return a.count("(SELECT FROM writes GROUP BY id, version HAVING count(*) > 1) doubled")
}

func TestKafkaSinkWritesOnceThroughRestartsAndRebalances(t *testing.T) {
	t.Parallel()
	a := newSinkAudit(t, dbtest.NewPostgres(t), 4)
	first, sent := a.start(), 0
	more := func() { a.publish(sent, sent+3000, 1); sent += 3000 }
	more()
	second := a.start()
	second.until("both instances have written", func() bool {
		a.publish(sent, sent+20, 1)
		sent += 20
		return first.Status().Tables[0].Rows > 0 && second.Status().Tables[0].Rows > 0
	})

	more()
	a.db.Restart(a.db.Crash)
	more()
	a.check(a.db.Shutdown())
	more()
	for _, s := range []*sinkRun{first, second} {
		s.until("it says that it waits", func() bool { return strings.Contains(s.Status().NotReady, "PostgreSQL is unavailable") })
	}
	a.check(a.db.Start())
	a.db.Pool.Reset()
	first.drain()
	more()
	second.stop()
	more()
	first.drain()
	if rows, writes := a.count("audited"), a.count("writes"); rows != sent || writes != sent || second.err != nil {
		t.Errorf("%d records gave %d rows in %d writes, and the instance that was stopped returned %v", sent, rows, writes, second.err)
	}
}

func TestKafkaSinkThatIsIdleNoticesItsDatabaseGoAndComeBackWithLess(t *testing.T) {
	t.Parallel()
	a := newSinkAudit(t, dbtest.NewPostgres(t), 1)
	a.publish(0, 10, 1)
	s := a.start().drain()
	a.db.Exec("DELETE FROM audited WHERE id >= 5; UPDATE weir_sink_progress SET next_offset = 5") // as a replica that lags has it
	a.check(a.db.Shutdown())
	s.until("it says that it waits", func() bool { return strings.Contains(s.Status().NotReady, "PostgreSQL is unavailable") })
	a.check(a.db.Start())
	a.db.Pool.Reset()
	s.until("it is ready, and the rows are back", func() bool { return s.Status().NotReady == "" && a.count("audited") == 10 })
}

func TestKafkaSinkFencesAZombieThatDoublesANaiveSinksRows(t *testing.T) {
	t.Parallel()
	db := dbtest.NewPostgres(t)
	weir := func(r *sinkRig) { r.start() }
	for _, c := range []struct {
		name   string
		start  func(*sinkRig)
		freeze string
		spoils bool
	}{
		{"naive twin", startNaiveSink, "begin", true},
		{"weir", weir, "begin", false},
		{"weir frozen with its locks held", weir, "commit\x00", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			const keys = 50
			a := newSinkAudit(t, db, 1)
			reach := func(version int) {
				kafkatest.Eventually(t, fmt.Sprint("the table has version ", version), func() bool {
					return a.count(fmt.Sprint("audited WHERE version = ", version)) == keys && a.caughtUp()
				})
			}
			z, old := newSinkFreezer(t, db), *a.sinkRig
			defer z.thaw()
			old.options.DSN = strings.Replace(db.DSN, fmt.Sprint(":", db.Port), fmt.Sprint(":", z.port), 1)
			if c.freeze != "begin" {
				old.options.DSN += "&idle_in_transaction_session_timeout=2s"
			}
			old.config.ClientOptions = append([]kgo.Opt{kafkatest.WrapConns(z.wrap)}, a.config.ClientOptions...)
			c.start(&old)
			a.publish(0, keys, 1)
			reach(1)

			z.word.Store(&c.freeze)
			a.publish(0, keys, 2)
			kafkatest.Eventually(t, "the old owner freezes with a batch in hand", z.frozen.Load)
			a.evictMembers()
			c.start(a.sinkRig)
			reach(2)
			a.publish(0, keys, 3)
			reach(3)

			z.thawDatabase()
			kafkatest.Eventually(t, "the zombie's transaction has ended", z.ended.Load)
			if doubles, stale := a.doubles(), a.count("audited WHERE version <> 3"); doubles > 0 != c.spoils || stale > 0 != c.spoils {
				t.Fatalf("%d changes were written twice, and %d rows are stale", doubles, stale)
			}
			if c.spoils {
				return
			}
			z.thaw()
			kafkatest.Eventually(t, "the zombie is a member again", func() bool { return len(a.members()) == 2 })
			a.publish(0, keys, 4)
			reach(4)
			if writes := a.count("writes"); writes != 4*keys {
				t.Errorf("%d changes took %d writes", 4*keys, writes)
			}
		})
	}
}

func (r *sinkRig) members() (members []kmsg.LeaveGroupRequestMember) {
	groups, err := r.kafka.Admin.DescribeGroups(r.Context(), r.config.AppID)
	r.check(err)
	for _, member := range groups[r.config.AppID].Members {
		members = append(members, kmsg.LeaveGroupRequestMember{MemberID: member.MemberID})
	}
	return members
}

// evictMembers does at once what the session's timeout would.
func (r *sinkRig) evictMembers() {
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group, request.Members = r.config.AppID, r.members()
	response, err := request.RequestWith(r.Context(), r.kafka.Client)
	r.check(err)
	r.check(kerr.ErrorForCode(response.ErrorCode))
}

// startNaiveSink upserts each poll in a transaction, and trusts the group to say who owns a partition.
func startNaiveSink(r *sinkRig) {
	ctx := r.Context()
	conn, err := pgx.Connect(ctx, r.options.DSN)
	r.check(err)
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(r.kafka.Brokers...), kgo.ConsumerGroup(r.config.AppID), kgo.ConsumeTopics(r.options.Topic), kgo.DisableAutoCommit(),
	}, r.config.ClientOptions...)...)
	r.check(err)
	var running sync.WaitGroup
	r.Cleanup(running.Wait)
	running.Go(func() {
		defer conn.Close(ctx)
		defer client.Close()
		for ctx.Err() == nil {
			records := client.PollFetches(ctx).Records()
			err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
				for _, record := range records {
					id, _ := binary.Varint(record.Key[5:])
					version, _ := binary.Varint(record.Value[5:])
					if _, err := tx.Exec(ctx, "INSERT INTO audited VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET version = $2", id, version); err != nil {
						return err
					}
				}
				return nil
			})
			if err == nil {
				_ = client.CommitRecords(ctx, records...) // the group refuses a zombie's, when the rows are already in
			}
		}
	})
}

// A sinkFreezer carries one instance's traffic, and stops all of it, as SIGSTOP would,
// when the instance is about to send a word to the database.
type sinkFreezer struct {
	port int
	word atomic.Pointer[string]

	// ended is set when the database has ended a transaction, or a session, since the freeze.
	frozen, ended atomic.Bool

	database, kafka    chan struct{} // each is closed by its thaw
	thawDatabase, thaw func()
}

func newSinkFreezer(t *testing.T, db *dbtest.Postgres) *sinkFreezer {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	z := &sinkFreezer{port: listener.Addr().(*net.TCPAddr).Port, database: make(chan struct{}), kafka: make(chan struct{})}
	z.thawDatabase = sync.OnceFunc(func() { close(z.database) })
	z.thaw = sync.OnceFunc(func() { z.thawDatabase(); close(z.kafka) })
	var relays sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); relays.Wait() })
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", db.Port))
			if err != nil {
				t.Error(err)
				return
			}
			relays.Go(func() {
				z.relay(server, client, func(sent []byte) {
					if word := z.word.Load(); word != nil && bytes.Contains(sent, []byte(*word)) {
						z.frozen.Store(true)
					}
				})
			})
			relays.Go(func() {
				z.relay(client, server, func(answer []byte) {
					for _, end := range []string{"COMMIT\x00", "ROLLBACK\x00", "FATAL\x00"} {
						if z.frozen.Load() && bytes.Contains(answer, []byte(end)) {
							z.ended.Store(true)
						}
					}
				})
			})
		}
	})
	return z
}

func (z *sinkFreezer) relay(to io.WriteCloser, from io.Reader, see func([]byte)) {
	defer to.Close()
	for buffer := make([]byte, 64<<10); ; {
		n, readErr := from.Read(buffer)
		see(buffer[:n])
		if z.frozen.Load() {
			<-z.database
		}
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

func (z *sinkFreezer) wrap(conn net.Conn) net.Conn { return sinkFrozenConn{conn, z} }

type sinkFrozenConn struct {
	net.Conn
	freezer *sinkFreezer
}

// Read holds back the broker's answers, which would tell the instance that it is no member.
func (c sinkFrozenConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.freezer.frozen.Load() {
		<-c.freezer.kafka
	}
	return n, err
}
