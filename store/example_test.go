package store_test

import (
	"fmt"
	"log"
	"os"

	"github.com/hookd/hookd/store"
)

func Example() {
	dir, err := os.MkdirTemp("", "store")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	s, err := store.Open(dir, store.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer s.Close()
	// A long-running program also runs s.Maintain, which keeps the store within its limits.

	// The events and the cursor that passes them are committed together.
	var queue *store.Queue
	err = s.Update(func(tx *store.Tx) {
		queue = tx.NewQueue()
		tx.Append(store.Message{Body: []byte("first")}, queue.ID())
		tx.Append(store.Message{Body: []byte("second")}, queue.ID())
		tx.Put(store.Cursors, "relay", []byte("2"))
	})
	if err != nil {
		log.Panic(err)
	}

	queue.Ack(1, 1) // The first message has been delivered.
	queue.Peek(0, func(m store.Message) bool {
		fmt.Println(m.Position, string(m.Body))
		return true
	})
	// Output: 2 second
}
