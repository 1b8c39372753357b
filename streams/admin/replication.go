package admin

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/weirstreams/weir/internal/shell"
)

const (
	minInSync       = "min.insync.replicas"
	uncleanElection = "unclean.leader.election.enable"

	goodReplicas = 3
	brokerLoss   = "Losing one broker can lose records that were acknowledged and committed."
)

// checkReplication checks the topics that the app writes.
func checkReplication(a *audit) {
	var limited []string // to fewer replicas than are safe, by the size of the cluster
	for _, topic := range a.present {
		if a.app.roles[topic] == RoleInput {
			continue
		}
		replicas, inSync := math.MaxInt, math.MaxInt
		for _, p := range a.topics[topic].Partitions {
			replicas, inSync = min(replicas, len(p.Replicas)), min(inSync, len(p.ISR))
		}
		s := a.settings[topic] // without values if they could not be read
		if s.TopicConfig[uncleanElection] == "true" {
			a.find(a.fixable(Finding{
				Check: CheckUncleanElection, Severity: SeverityAtRisk,
				Problem: fmt.Sprintf("Topic %q has %s=true.", topic, uncleanElection),
				Loss:    "A replica that is behind can become the leader, and the committed records that it lacks are lost.",
			}, topic, map[string]string{uncleanElection: "false"}))
		}
		if replicas > 1 && s.number(minInSync) != 1 {
			continue
		}
		f := Finding{Check: CheckWeakReplication, Severity: SeverityAtRisk, Loss: brokerLoss}
		twoInSync := map[string]string{minInSync: "2"}
		switch {
		case replicas < min(goodReplicas, len(a.brokers)):
			f.Problem = fmt.Sprintf("Topic %q has a replication factor of %d, on a cluster of %d brokers.", topic, replicas, len(a.brokers))
			f.Advice = "Add replicas, minding racks, which this plan does not. With three in sync, set min.insync.replicas=2."
			f.Topics, f.Command = []string{topic}, reassignCommand(a, topic)
		case replicas < goodReplicas:
			limited = append(limited, topic)
			continue
		case inSync >= goodReplicas:
			f.Problem = fmt.Sprintf("Topic %q has %d replicas, but %s=1.", topic, replicas, minInSync)
			f = a.fixable(f, topic, twoInSync)
		default:
			f.Problem = fmt.Sprintf("Topic %q has %s=1, and a partition with %d of its replicas in sync.", topic, minInSync, inSync)
			f.Advice = "Bring the replicas back in sync first, or this may stop all writes."
			f = a.byHand(f, topic, twoInSync)
		}
		a.find(f)
	}
	if len(limited) > 0 {
		a.find(Finding{
			Check: CheckWeakReplication, Severity: SeverityNote, Topics: limited, Loss: brokerLoss,
			Problem: fmt.Sprintf("The cluster has %s, too few to replicate the app's %s safely.", count(len(a.brokers), "broker"), count(len(limited), "topic")),
			Advice:  "In production use three brokers, three replicas and min.insync.replicas=2.",
		})
	}
}

// reassignCommand returns the command that adds replicas, and moves none.
func reassignCommand(a *audit, topic string) string {
	type partition struct {
		Topic     string  `json:"topic"`
		Partition int32   `json:"partition"`
		Replicas  []int32 `json:"replicas"`
	}
	var plan []partition
	brokers := a.brokers.NodeIDs()
	for _, p := range a.topics[topic].Partitions.Sorted() {
		replicas := slices.Clone(p.Replicas)
		for i := range brokers {
			if broker := brokers[(int(p.Partition)+i)%len(brokers)]; len(replicas) < goodReplicas && !slices.Contains(replicas, broker) {
				replicas = append(replicas, broker)
			}
		}
		plan = append(plan, partition{topic, p.Partition, replicas})
	}
	text, _ := json.Marshal(plan) // strings and integers always encode
	file := topic + "-replicas.json"
	return fmt.Sprintf("echo %s > %s && %s", shell.Word(`{"version":1,"partitions":`+string(text)+`}`), file,
		a.command("kafka-reassign-partitions.sh", "--execute", "--reassignment-json-file", file))
}
