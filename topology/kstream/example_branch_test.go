package kstream_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

// Send large payments to review, and print the others.
func ExampleBranch() {
	payments := topology.NewTopic("payments", serde.String(), serde.Int64())
	review := topology.NewTopic("review", serde.String(), serde.Int64())

	b := topology.New()
	large, small := kstream.Branch(kstream.From(b, payments), func(_ string, amount int64) bool { return amount >= 1000 })
	kstream.To(kstream.Peek(large, func(payer string, _ int64) { fmt.Println("reviewing", payer) }), review)
	kstream.ForEach(small, func(payer string, amount int64) error {
		_, err := fmt.Println(payer, "paid", amount)
		return err
	})
	plan, err := b.Build()
	if err != nil {
		fmt.Println(err)
		return
	}

	d, err := streamstest.New(plan, streamstest.Config{})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer d.Close()
	streamstest.Send(d, payments, "ann", 5)
	streamstest.Send(d, payments, "ann", 5000)
	fmt.Println(d.Commit())
	// Output:
	// ann paid 5
	// reviewing ann
	// <nil>
}

// Translate up to 32 texts at once.
func ExampleMapConcurrent() {
	texts := topology.NewTopic("texts", serde.String(), serde.String())
	translations := topology.NewTopic("translations", serde.String(), serde.String())

	b := topology.New()
	kstream.To(kstream.MapConcurrent(kstream.From(b, texts), "translate", 32, func(ctx context.Context, _, text string) (string, error) {
		select {
		case <-time.After(time.Millisecond): // where a request would be made with ctx
			return strings.ToUpper(text), nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}), translations)
	plan, err := b.Build()
	if err != nil {
		fmt.Println(err)
		return
	}

	d, err := streamstest.New(plan, streamstest.Config{})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer d.Close()
	streamstest.Send(d, texts, "a", "hello")
	streamstest.Send(d, texts, "b", "world")
	if err := d.Commit(); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(streamstest.Table(d, translations))
	// Output: map[a:HELLO b:WORLD] <nil>
}
