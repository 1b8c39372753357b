package kstream_test

import (
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

func TestAStepThatDropsLateRecordsMustBeGivenAGrace(t *testing.T) {
	type stream = topology.Stream[string, string]
	second := kstream.Within(time.Second)
	for op, declare := range map[string]func(stream, ...topology.Option){
		"WindowBy": func(s stream, opts ...topology.Option) {
			kstream.Count(kstream.WindowBy(kstream.GroupByKey(s, "by-key"), topology.Tumbling(time.Second), opts...), "count")
		},
		"Join": func(s stream, opts ...topology.Option) {
			kstream.Join(s, s, "pairs", second, operatortest.Concat, opts...)
		},
		"LeftJoin": func(s stream, opts ...topology.Option) { kstream.LeftJoin(s, s, "pairs", second, concatLeft, opts...) },
		"OuterJoin": func(s stream, opts ...topology.Option) {
			kstream.OuterJoin(s, s, "pairs", second, concatOuter, opts...)
		},
	} {
		t.Run(op, func(t *testing.T) {
			build := func(opts ...topology.Option) error {
				b := topology.New()
				declare(kstream.From(b, in), opts...)
				_, err := b.Build()
				return err
			}
			operatortest.WantError(t, build(), op, "grace_test.go", "topology.Grace(time.Minute)", "topology.Grace(0)")
			operatortest.Must(t, build(topology.Grace(time.Minute)))
			operatortest.Must(t, build(topology.Grace(0)))
		})
	}
}
