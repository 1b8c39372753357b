package state_test

import (
	"fmt"
	"log"

	"github.com/weirstreams/weir/state"
)

func Example() {
	db, err := state.Open(state.Options{}) // in memory; give a Dir to keep it on disk
	if err != nil {
		log.Fatal(err)
	}
	stock, err := db.Store("stock", 0)
	if err != nil {
		log.Fatal(err)
	}

	stock.Put([]byte("apples"), []byte("3"))

	stock.Savepoint()
	stock.Put([]byte("pears"), []byte("a mistake"))
	stock.Rollback()
	stock.Release()

	const largestRecord = 1 << 20
	changes, err := stock.Seal(largestRecord)
	if err != nil {
		log.Fatal(err)
	}
	if changes == nil {
		return // nothing has been written since the last seal
	}
	var next int64 // the changelog's end offset
	for key, value := range changes.All() {
		fmt.Printf("to the changelog: %s=%s\n", key, value)
		next++
	}
	if err := changes.Commit(next); err != nil { // once the changelog has them
		log.Fatal(err)
	}

	stock.Put([]byte("apples"), []byte("never committed"))
	stock.Abort()

	apples, err := stock.Get([]byte("apples"))
	fmt.Printf("apples: %s %v\n", apples, err)
	fmt.Println(db.Close())
	// Output:
	// to the changelog: apples=3
	// apples: 3 <nil>
	// <nil>
}
