package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// decodeReport wants standard output to be one JSON document and nothing else.
func decodeReport[T any](p *process) (report T) {
	p.t.Helper()
	if err := json.Unmarshal([]byte(p.stdout.String()), &report); err != nil {
		p.t.Fatalf("%v:\n%s", err, p.output())
	}
	return report
}

func TestDoctorChangesNothingUntilItIsToldTo(t *testing.T) {
	c := kafkatest.Fake(t)
	topic := c.CreateTopic(t, "app-KSTREAM-MAP-0000000001-repartition", 1, "cleanup.policy=compact")
	command := "kafka-configs.sh --bootstrap-server " + c.Brokers[0] + " --alter --topic " + topic + " --add-config cleanup.policy=delete,retention.ms=-1"

	weir(t, on(c, "doctor")...).wantExit(1, "AT RISK", "keeps only the last", command, "--fix can repair 1")
	weirReading(t, strings.NewReader("y\n"), on(c, "doctor", "--fix")...).wantExit(2, "no terminal", "--yes")
	if report := decodeReport[doctorReport](weir(t, on(c, "doctor", "--json")...).wantExit(1)); report.Passed || report.Apps[0].Findings[0].Command != command {
		t.Errorf("the report is %+v", report.Report)
	}
	if report := decodeReport[doctorReport](weir(t, on(c, "doctor", "--fix", "--yes", "--json")...).wantExit(0, command)); !report.Passed || len(report.Fixed) != 1 {
		t.Errorf("after the fix the report is %+v", report)
	}
	weir(t, on(c, "doctor", "--app-id", c.Prefix+"app")...).wantExit(0, "Passed", "NOTE", "1 broker")
}

func TestDoctorComparesTheTopicsThatItIsToldAreJoined(t *testing.T) {
	c := kafkatest.Fake(t)
	c.CreateTopic(t, "app-x-changelog", 2, "cleanup.policy=compact")
	orders, payments := c.CreateTopic(t, "orders", 2), c.CreateTopic(t, "payments", 3)
	doctor := func(joined string) *process {
		return weir(t, on(c, "doctor", "--app-id", c.Prefix+"app", "--joined", joined)...)
	}
	doctor(orders+","+payments).wantExit(1, "differ in partition count", "has 2", "has 3")
	if said := doctor("none").wantExit(0).output(); strings.Contains(said, "give --app-id ID --joined") {
		t.Errorf("it asks for what it was given:\n%s", said)
	}
	doctor(orders+","+c.Prefix+"paymnets").wantExit(2, `did you mean "`+payments)
	doctor(orders).wantExit(2, "two topics")
}

func TestDoctorRefusesAWrongCall(t *testing.T) {
	c := kafkatest.Fake(t)
	weir(t, on(c, "doctor")...).wantExit(0, "No Kafka Streams, goka or weir app")
	weir(t, on(c, "doctor", "--app-id=", "--fix", "--yes")...).wantExit(2, "--app-id is empty")
	weir(t, on(c, "doctor", "--yes")...).wantExit(2, "--fix")
	weir(t, on(c, "doctor", "--joined", "a,b")...).wantExit(2, "--app-id")
	weir(t, on(c, "doctor", "--sample-mib", "0")...).wantExit(2, "above 0")
}
