package serde_test

import (
	"fmt"
	"log"

	"github.com/weirstreams/weir/serde"
)

func Example() {
	type Order struct {
		ID    string `json:"id"`
		Cents int64  `json:"cents"`
	}
	orders := serde.JSON[Order]()

	record, err := orders.Append(nil, Order{ID: "o-1", Cents: 1250})
	if err != nil {
		log.Fatal(err)
	}
	order, err := orders.Decode(record)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n%+v\n", record, order)
	// Output:
	// {"id":"o-1","cents":1250}
	// {ID:o-1 Cents:1250}
}
