package api

import (
	"sync"

	"golang.org/x/sync/semaphore"
)

// A budget bounds the memory that large request bodies and answers take, however many calls are in flight.
// Small ones are not counted, so they never wait for a slow client. Guests share one budget, and everyone else another.
//
// A call takes these in the order of the fields.
type budget struct {
	bodies      *semaphore.Weighted // the calls that have a large body, until they end
	answerBytes *semaphore.Weighted // the bytes of large answers, until they are written
	encoding    sync.Mutex          // An answer's size is unknown until it is encoded, so one is encoded at a time.
}

func newBudget() *budget {
	return &budget{bodies: semaphore.NewWeighted(maxLargeBodies), answerBytes: semaphore.NewWeighted(maxLargeAnswerBytes)}
}

func (b *budget) encode(encode func() ([]byte, error)) ([]byte, error) {
	b.encoding.Lock()
	defer b.encoding.Unlock()
	return encode()
}

var errStoppedWaiting = unavailable("the call ended while it waited for other large calls; try again")
