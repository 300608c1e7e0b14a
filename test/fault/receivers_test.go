package fault

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/match"
)

const (
	keyword          = "marmalade"
	badText          = "refused"
	hangingEndpoints = 32
)

// addSubscribers adds healthy receivers, and one or more that fail in each way.
func (s *script) addSubscribers() {
	named, posts := match.Filter{DIDs: dids(s.named)}, match.Filter{Collections: []string{simnet.Posts}}
	huge := strings.Repeat("x", 8<<20)
	s.addSubscriber("posts", posts, nil)
	s.addSubscriber("named", named, nil)
	s.addSubscriber("keyword", match.Filter{Keywords: []string{keyword}}, nil)
	s.addFailingSubscriber("broken", named, simnet.Answer{Status: 500}, simnet.Answer{Status: 502}, simnet.Answer{Status: 503})
	s.addFailingSubscriber("throttling", posts, simnet.Answer{Status: 429, Header: http.Header{"Retry-After": {"2"}}})
	s.addFailingSubscriber("gone", named, simnet.Answer{Status: 410})
	s.addFailingSubscriber("moved", posts, simnet.Answer{Status: 307, Header: http.Header{"Location": {"/elsewhere"}}})
	s.addFailingSubscriber("hanging-up", named, simnet.Answer{Hangup: true})
	s.addFailingSubscriber("silent", posts, simnet.Answer{Delay: time.Hour})
	s.addFailingSubscriber("verbose", named, simnet.Answer{Body: huge}, simnet.Answer{Status: 503, Body: huge})
	s.addSubscriber("narrow", posts, func(hook *simnet.Webhook) (simnet.Answer, bool) {
		return simnet.Answer{Status: http.StatusRequestEntityTooLarge}, len(hook.Events) > 8
	})
	s.addParallelSubscribers(named, posts)
	s.addSubscriber("backfilling", posts, nil)
	s.addRefusingSubscriber("refusing", named, http.StatusInternalServerError)
	s.addRefusingSubscriber("firewall", named, http.StatusForbidden)

	// This one works through a batch in turn, behind a proxy that gives up. hookd's own timeout is too long for a test.
	s.addSubscriber("slow", posts, func(hook *simnet.Webhook) (simnet.Answer, bool) {
		const perEvent, proxyTimeout = 5 * time.Millisecond, 100 * time.Millisecond
		needed := time.Duration(len(hook.Events)) * perEvent
		time.Sleep(min(needed, proxyTimeout))
		return simnet.Answer{Status: http.StatusGatewayTimeout}, needed > proxyTimeout
	})
	s.pause("slow") // It needs a backlog, or no batch would be too large.

	for i := range hangingEndpoints {
		s.addSubscriber(fmt.Sprint("hanging ", i), match.Filter{DIDs: []string{s.named[i%len(s.named)].DID}}, func(*simnet.Webhook) (simnet.Answer, bool) {
			return simnet.Answer{Delay: time.Hour}, !s.faultsEnded.Load()
		})
	}
}

// addRefusingSubscriber adds a subscriber that answers status to any batch that holds badText.
func (s *script) addRefusingSubscriber(name string, filter match.Filter, status int) {
	s.addSubscriber(name, filter, func(hook *simnet.Webhook) (simnet.Answer, bool) {
		return simnet.Answer{Status: status}, slices.ContainsFunc(hook.Events, func(e simnet.Event) bool { return textOf(e) == badText })
	}).refusal = status
}

func (s *script) addSubscriber(name string, filter match.Filter, fail func(*simnet.Webhook) (simnet.Answer, bool)) *subscriber {
	var answer func(*simnet.Webhook) simnet.Answer
	if fail != nil {
		kind, _, _ := strings.Cut(name, " ") // Numbered subscribers share a count.
		failures := cmp.Or(s.failures[kind], new(atomic.Int64))
		s.failures[kind] = failures
		answer = func(hook *simnet.Webhook) simnet.Answer {
			failure, fails := fail(hook)
			if !fails {
				return simnet.Answer{}
			}
			failures.Add(1)
			return failure
		}
	}
	sub := &subscriber{name: name, filter: filter, receiver: s.subscribe(name, filter, nil, answer)}
	s.subscribers = append(s.subscribers, sub)
	return sub
}

// addFailingSubscriber adds a subscriber that fails a quarter of its requests, and at least one in each way.
func (s *script) addFailingSubscriber(name string, filter match.Filter, ways ...simnet.Answer) {
	var mu sync.Mutex
	var failed int
	random, refusals := rand.New(rand.NewPCG(*seed, uint64(len(s.subscribers)))), map[string]int{}
	s.addSubscriber(name, filter, func(hook *simnet.Webhook) (simnet.Answer, bool) {
		mu.Lock()
		defer mu.Unlock()
		// A third refusal would start a search for a bad event, which may rightly disturb the order.
		if len(hook.Events) == 0 || refusals[hook.Events[0].ID] == 2 || failed >= len(ways) && (s.faultsEnded.Load() || random.IntN(4) > 0) {
			return simnet.Answer{}, false
		}
		refusals[hook.Events[0].ID]++
		failed++
		return ways[failed%len(ways)], true
	})
}
