package engine_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/engine"
	"github.com/weirstreams/weir/internal/flow/flowtest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

func TestASkippedRecordLeavesNoPieces(t *testing.T) {
	b := topology.New()
	records := kstream.From(b, flowtest.Strings("in"))
	kstream.Repartition(records, "moved")
	kstream.MapValues(records, func(key, v string) (string, error) {
		if key == "bad" {
			return "", errors.New("refused")
		}
		return v, nil
	})
	plan := flowtest.Plan(t, b)
	_, err := plan.SetPolicy(engine.Policy{UserError: engine.Skip}, "app")
	flowtest.Must(t, err)
	commit := func(pairs ...string) (envelopes []string) {
		task := flowtest.StartTask(t, plan.Subs[0], engine.Env{Limits: map[string]int{"app-moved-repartition": 1000}})
		flowtest.Must(t, task.Process(0, flowtest.Log(0, pairs...)...))
		work := task.Commit(flowtest.Unlimited)
		for _, r := range work.Writes[0].Records {
			envelopes = append(envelopes, string(r.Value))
		}
		return envelopes
	}
	flowtest.WantEqual(t, commit("a=1", "b=2", "bad="+strings.Repeat("v", 5000), "bad=3"), commit("a=1", "b=2"))
}

func TestAnErrorThatNobodyLaidToTheRecordIsNeverSkipped(t *testing.T) {
	errDisk := errors.New("input/output error")
	task := flowtest.StartTask(t, &engine.Sub{
		Inputs: []engine.Input{{Topic: "in"}},
		Policy: engine.Policy{Undecodable: engine.Skip, UserError: engine.Skip, Oversized: engine.Skip},
		Wire: func(task *engine.Task) error {
			task.OnRecord("in", "step", func(*engine.Record) error { return errDisk })
			return nil
		},
	}, engine.Env{})
	flowtest.WantEqual(t, errors.Is(task.Process(0, flowtest.Log(0, "a=1")...), errDisk), true)
}
