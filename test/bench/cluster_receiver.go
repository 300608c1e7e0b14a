package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/hookd/hookd/internal/simnet"
)

// A postReceiver follows numbered posts to each subscription. So unlike a receiver, it can allow repeats and still notice a loss.
type postReceiver struct {
	delay time.Duration // before each answer, until hurry is called
	quick chan struct{}
	hurry func()

	mu        sync.Mutex
	posted    map[*simnet.Account][]time.Time // by the posts' numbers, which count from 0
	followers []follower                      // by the number that ends a subscription's URL
	total     int                             // events that have arrived, not counting repeats
	longest   time.Duration
	repeats   int
	lost      error
}

type follower struct {
	account *simnet.Account
	next    int  // the number of the post that is due
	heard   bool // A post has arrived since the last reset.
}

func newPostReceiver(delay time.Duration) *postReceiver {
	r := &postReceiver{delay: delay, quick: make(chan struct{}), posted: map[*simnet.Account][]time.Time{}}
	r.hurry = sync.OnceFunc(func() { close(r.quick) })
	return r
}

// add expects the next subscription, which is to an account.
func (r *postReceiver) add(a *simnet.Account) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.followers = append(r.followers, follower{account: a})
}

// post publishes one commit.
func (r *postReceiver) post(a *simnet.Account, posts int) {
	ops := make([]simnet.Op, posts)
	r.mu.Lock()
	for i := range ops {
		ops[i] = simnet.Post(fmt.Sprint("post ", len(r.posted[a])))
		r.posted[a] = append(r.posted[a], time.Now())
	}
	r.mu.Unlock()
	a.Commit(ops...)
}

var postNumber = regexp.MustCompile(`"text":"post (\d+)"`)

func (r *postReceiver) ServeHTTP(_ http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	subscription, badPath := strconv.Atoi(path.Base(req.URL.Path))
	if err != nil || badPath != nil {
		return
	}
	for _, found := range postNumber.FindAllSubmatch(body, -1) {
		number, _ := strconv.Atoi(string(found[1])) // It is a few digits.
		r.arrive(subscription, number)
	}
	select {
	case <-time.After(r.delay):
	case <-r.quick:
	}
}

func (r *postReceiver) arrive(subscription, number int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := &r.followers[subscription]
	if f.heard = true; number < f.next {
		r.repeats++
		return
	} else if number > f.next {
		r.lost = fmt.Errorf("subscription %d got post %d while %d was due", subscription, number, f.next)
	}
	f.next = number + 1
	r.total++
	r.longest = max(r.longest, time.Since(r.posted[f.account][number]))
}

func (r *postReceiver) reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.longest, r.repeats = 0, 0
	for i := range r.followers {
		r.followers[i].heard = false
	}
}

// outcome covers the time since the last reset, but a loss is never forgotten.
func (r *postReceiver) outcome() (longest time.Duration, repeats int, lost error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.longest, r.repeats, r.lost
}

func (r *postReceiver) delivered() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.total
}

// silent counts the subscriptions that have had no post since the last reset.
func (r *postReceiver) silent() (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.followers {
		if !f.heard {
			count++
		}
	}
	return count
}

// awaitPosted returns when every subscription has all that was posted before the call.
func (r *postReceiver) awaitPosted(ctx context.Context) error {
	r.mu.Lock()
	due := make([]int, len(r.followers))
	for i, f := range r.followers {
		due[i] = len(r.posted[f.account])
	}
	r.mu.Unlock()
	return awaitSlowly(ctx, "deliveries", func() (left int) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for i, f := range r.followers {
			left += max(due[i]-f.next, 0)
		}
		return left
	})
}
