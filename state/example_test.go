package state_test

import (
	"fmt"

	"github.com/weirstreams/weir/state"
)

// A write reaches the committed layer by way of the changelog; until then, an
// abort takes it back.
func Example() {
	db, err := state.Open(state.Options{}) // With no Dir, the files are in memory.
	if err != nil {
		fmt.Println(err)
		return
	}
	defer db.Close()
	store, err := db.Store("stock", 0)
	if err != nil {
		fmt.Println(err)
		return
	}

	store.Put([]byte("apples"), []byte("3"))
	changes, err := store.Seal(1 << 20) // A larger record would go in chunks.
	if err != nil {
		fmt.Println(err)
		return
	}
	for key, value := range changes.All() {
		fmt.Printf("to the changelog: %s=%s\n", key, value)
	}
	if err := changes.Commit(1); err != nil { // 1 is the changelog's next offset.
		fmt.Println(err)
		return
	}

	store.Put([]byte("apples"), []byte("4"))
	store.Abort()
	value, err := store.Get([]byte("apples"))
	fmt.Println(string(value), err)
	// Output:
	// to the changelog: apples=3
	// 3 <nil>
}
