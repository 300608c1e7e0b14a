package deliver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/hookd/hookd/deliver"
)

// A memoryQueue is the least that a Queue can be. A real one is on disk, as package store's are.
type memoryQueue struct {
	emptied chan struct{}

	mu       sync.Mutex
	messages []deliver.Message
}

func (q *memoryQueue) Peek(from uint64, visit func(deliver.Message) bool) {
	q.mu.Lock()
	messages := q.messages
	q.mu.Unlock()
	for _, m := range messages {
		if m.Position >= from && !visit(m) {
			return
		}
	}
}

func (q *memoryQueue) Ack(through uint64, _ int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.messages) > 0 && q.messages[0].Position <= through {
		q.messages = q.messages[1:]
	}
	if len(q.messages) == 0 {
		close(q.emptied)
	}
}

func (*memoryQueue) Bury(uint64, deliver.Attempt) {}
func (*memoryQueue) Log(deliver.Attempt)          {}
func (*memoryQueue) Save([]byte)                  {}
func (*memoryQueue) Disable(string)               {}

func Example() {
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body struct{ Events json.RawMessage }
		if json.NewDecoder(r.Body).Decode(&body) == nil {
			fmt.Println(string(body.Events))
		}
	}))
	defer receiver.Close()

	queue := &memoryQueue{emptied: make(chan struct{}), messages: []deliver.Message{
		{Position: 1, At: time.Now(), Body: []byte(`{"id":"first"}`)},
		{Position: 2, At: time.Now(), Body: []byte(`{"id":"second"}`)},
	}}

	// The default client would refuse a receiver on loopback.
	d := deliver.New(deliver.Options{Client: receiver.Client()})
	defer d.Close(context.Background())
	d.Set(deliver.Target{ID: "sub_1", URL: receiver.URL, Secret: deliver.NewSecret()}, queue, nil)
	<-queue.emptied
	// Output: [{"id":"first"},{"id":"second"}]
}
