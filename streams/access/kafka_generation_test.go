//go:build integration

package access_test

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// rulesForChanges reads the second table in the docs.
func (s *site) rulesForChanges() (rules []*kadm.ACLBuilder) {
	s.t.Helper()
	page, err := os.ReadFile("../../docs/security.md")
	check(s.t, err)
	_, table, _ := strings.Cut(string(page), "| resource | operations | for |\n|---|---|---|\n")
	table, _, _ = strings.Cut(table, "\n\n")
	for row := range strings.SplitSeq(table, "\n") {
		cells := strings.Split(strings.Trim(row, "| "), " | ")
		for name := range strings.SplitSeq(cells[1], ", ") {
			operation, err := kmsg.ParseACLOperation(name)
			check(s.t, err)
			prefixed := kadm.NewACLs().Operations(operation).ResourcePatternType(kadm.ACLPatternPrefixed)
			switch cells[0] {
			case "tables' outputs":
				rules = append(rules, s.rule(right{name, "copy"}))
			case "groups that start with `<app>.g`":
				rules = append(rules, prefixed.Groups(s.app+".g"))
			case "transactional ids that start with `<app>.g`":
				rules = append(rules, prefixed.TransactionalIDs(s.app+".g"))
			case "topics that start with `<app>.g`":
				rules = append(rules, prefixed.Topics(s.app+".g"))
			default:
				rules = append(rules, s.rule(right{name, resources[cells[0]][0]}))
			}
		}
	}
	return rules
}

func theDocumentedACLsLetGenerationsTakeOver(t *testing.T, k *kafkatest.Secured) {
	s := newSite(t, k)
	s.CreateTopic(t, "rows", 1, "cleanup.policy=compact")
	s.send("rows", "r=1")
	s.prepare(streams.AllTopics, 2, append(documented(t, streams.AllTopics),
		right{"Read", "rows"}, right{"Write", "copy"}, right{"DescribeConfigs", "copy"}, right{"Create", "copy"}))
	release := func(generation int) *run {
		config := streams.Config{AppID: s.app, Generation: generation, OnFailure: streams.FailurePolicy{UserError: streams.DeadLetter}}
		return start(t, s.login(), config, func(b *topology.Builder) {
			s.counting(b)
			ktable.To(ktable.From(b, textTopic(s.Prefix+"rows")), textTopic(s.Prefix+"copy"))
		})
	}
	last := release(1)
	s.reaches(last, "out", map[string]string{"one": "1"})
	s.reaches(last, "copy", map[string]string{"r": "1"})
	release(2).fails("lacks", "kafka-acls.sh", "--group "+s.app+".g2", "--topic "+s.app+".g2-meta")

	s.Grant(t, s.rulesForChanges()...)
	for generation := 2; generation <= 3; generation++ {
		next, number := release(generation), strconv.Itoa(generation)
		next.until("only its own topics are left, and the first meta topic", func() bool {
			listed, err := s.Admin.ListTopics(kadm.WithAuthorizedOps(t.Context()))
			return err == nil && next.app.Status().CaughtUp && !slices.ContainsFunc(listed.Names(), func(topic string) bool {
				rest, own := strings.CutPrefix(topic, s.app)
				return own && rest != "-meta" && rest != "-dead-letters" && !strings.HasPrefix(rest, ".g"+number+"-")
			})
		})
		s.send("in", "k"+number+"=1")
		s.reaches(next, "out", map[string]string{"one": number})
		last.stop()
		if log := next.logged(); strings.Contains(log, "AUTHORIZATION") || strings.Contains(log, "could not delete") {
			t.Errorf("the broker refused generation %d something:\n%s", generation, log)
		}
		last = next
	}
	last.stop()
}
