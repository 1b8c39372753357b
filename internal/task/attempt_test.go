package task_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

func TestASkippedRecordLeavesNoPieces(t *testing.T) {
	b := topology.New()
	records := kstream.From(b, operatortest.Strings("in"))
	kstream.Repartition(records, "moved")
	kstream.MapValues(records, func(key, v string) (string, error) {
		if key == "bad" {
			return "", errors.New("refused")
		}
		return v, nil
	})
	plan := operatortest.Plan(t, b)
	_, err := plan.SetPolicy(task.Policy{UserError: task.Skip}, "app")
	operatortest.Must(t, err)
	commit := func(pairs ...string) (envelopes []string) {
		task := operatortest.StartTask(t, plan.Subs[0], task.Env{Limits: map[string]int{"app-moved-repartition": 1000}})
		operatortest.Must(t, task.Process(0, operatortest.Log(0, pairs...)...))
		work := task.Commit(operatortest.Unlimited)
		for _, r := range work.Writes[0].Records {
			envelopes = append(envelopes, string(r.Value))
		}
		return envelopes
	}
	operatortest.WantEqual(t, commit("a=1", "b=2", "bad="+strings.Repeat("v", 5000), "bad=3"), commit("a=1", "b=2"))
}

func TestAnErrorThatNobodyLaidToTheRecordIsNeverSkipped(t *testing.T) {
	errDisk := errors.New("input/output error")
	task := operatortest.StartTask(t, &task.Sub{
		Inputs: []task.Input{{Topic: "in"}},
		Policy: task.Policy{Undecodable: task.Skip, UserError: task.Skip, Oversized: task.Skip},
		Wire: func(c *task.Context) error {
			c.Inputs.OnRecord("in", "step", func(*task.Record) error { return errDisk })
			return nil
		},
	}, task.Env{})
	operatortest.WantEqual(t, errors.Is(task.Process(0, operatortest.Log(0, "a=1")...), errDisk), true)
}
