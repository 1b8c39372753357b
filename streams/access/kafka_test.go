//go:build integration

package access_test

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/internal/testing/scratch"
)

// One broker serves them all, as it takes longer to start than most take to run.
func TestKafkaSecured(t *testing.T) {
	broker := kafkatest.Secure(t)
	for name, test := range map[string]func(*testing.T, *kafkatest.Secured){
		"EachWayInLetsAnAppWork":                  eachWayInLetsAnAppWork,
		"EachMistakeIsNamedAtOnce":                eachMistakeIsNamedAtOnce,
		"AnAppOutlivesItsTokensAndAnOutage":       anAppOutlivesItsTokensAndAnOutage,
		"TheDocumentedACLsAreEnough":              theDocumentedACLsAreEnough,
		"TheDocumentedACLsLetGenerationsTakeOver": theDocumentedACLsLetGenerationsTakeOver,
		"AReplayNamesTheACLThatItLacks":           aReplayNamesTheACLThatItLacks,
		"EachDocumentedACLIsNeededAndNamed":       eachDocumentedACLIsNeededAndNamed,
		"AnACLThatIsTakenAwayIsNamed":             anACLThatIsTakenAwayIsNamed,
		"ARepairNamesAlterConfigs":                aRepairNamesAlterConfigs,
		"AnUnfencedInstanceIsWarnedOf":            anUnfencedInstanceIsWarnedOf,
		"AViewNeedsOnlyToReadItsTopic":            aViewNeedsOnlyToReadItsTopic,
		"ThePrintedCommandsGrantTheACLs":          thePrintedCommandsGrantTheACLs,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, broker)
		})
	}
}

// A site is one test's names on the broker. ACLs are by name, so sites can share the user.
type site struct {
	*kafkatest.Secured
	t   *testing.T
	app string
}

func newSite(t *testing.T, broker *kafkatest.Secured) *site {
	secured, cluster := *broker, *broker.Cluster
	secured.Cluster, cluster.Prefix = &cluster, scratch.Prefix("weirtest")
	return &site{Secured: &secured, t: t, app: cluster.Prefix + "app"}
}

func (s *site) send(topic string, pairs ...string) {
	s.t.Helper()
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		check(s.t, s.Client.ProduceSync(s.t.Context(), &kgo.Record{Topic: s.Prefix + topic, Key: []byte(key), Value: []byte(value)}).FirstErr())
	}
}

// reaches waits until the committed records of a topic add up to a table.
func (s *site) reaches(r *run, topic string, want map[string]string) {
	s.t.Helper()
	reader, err := kgo.NewClient(kgo.SeedBrokers(s.Brokers...), kgo.ConsumeTopics(s.Prefix+topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.MetadataMinAge(50*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond))
	check(s.t, err)
	defer reader.Close()
	got := map[string]string{}
	r.until(topic+" is right", func() bool {
		ctx, cancel := context.WithTimeout(s.t.Context(), 100*time.Millisecond)
		defer cancel()
		reader.PollFetches(ctx).EachRecord(func(r *kgo.Record) { got[string(r.Key)] = string(r.Value) })
		return maps.Equal(got, want)
	})
}

// jdk runs one of the JDK's programs.
func jdk(t *testing.T, program string, args ...string) {
	t.Helper()
	if home := os.Getenv("JAVA_HOME"); home != "" {
		program = filepath.Join(home, "bin", program)
	}
	if out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
}
