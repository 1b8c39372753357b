package access_test

import (
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/access"
)

// hangingUp returns the address of a load balancer with nothing behind it.
func hangingUp(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestABrokerThatOnlyHangsUpIsWaitedForAndNotBlamedOnTheSettings(t *testing.T) {
	for _, secure := range []*access.TLS{nil, {}} {
		s := access.Settings{Brokers: []string{hangingUp(t)}, TLS: secure}
		start(t, s, streams.Config{AppID: "app", StartTimeout: 300 * time.Millisecond}, copying("")).fails("cannot reach Kafka", "that the brokers are up")
	}
}

func TestAMistakeIsFoundThoughAnotherBrokerIsDown(t *testing.T) {
	authority := kafkatest.NewAuthority(t, "ca")
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(authority.Issue(t, "broker").ServerConfig()),
		kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "shop", password), kfake.SeedTopics(1, "in"))
	check(t, err)
	t.Cleanup(broker.Close)
	config := streams.Config{AppID: "app"}
	s := access.Settings{Brokers: []string{hangingUp(t), broker.ListenAddrs()[0], hangingUp(t)}}
	start(t, s, config, copying("")).fails(s.Brokers[1], "needs TLS")
	s.TLS = &access.TLS{}
	start(t, s, config, copying("")).fails(s.Brokers[1], "is not trusted")

	s.Brokers, s.TLS.CA = broker.ListenAddrs(), access.Text(authority.PEM())
	s.SASL = access.SASL{Mechanism: "scram-sha-512", User: "shop", Password: access.File(kafkatest.WriteFile(t, "password", password+"\n"))}
	app := start(t, s, config, copying(""))
	app.logs("msg=ready")
	app.stop()
}

func TestAViewNamesAMistakeAsAnAppDoes(t *testing.T) {
	authority := kafkatest.NewAuthority(t, "ca")
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(authority.Issue(t, "broker").ServerConfig()), kfake.SeedTopics(1, "in"))
	check(t, err)
	t.Cleanup(broker.Close)
	s := access.Settings{Brokers: broker.ListenAddrs()}
	_, err = openView(t, s, "in")
	wantError(t, err, "this listener needs TLS")
	s.TLS = &access.TLS{}
	_, err = openView(t, s, "in")
	wantError(t, err, "is not trusted")

	s.TLS.CA = access.Text(authority.PEM())
	view, err := openView(t, s, "in")
	check(t, err)
	check(t, view.Close())
}
