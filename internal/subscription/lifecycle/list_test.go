package lifecycle

import (
	"fmt"
	"testing"

	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

// The subscriptions are only in the registry, because storing them would take far longer than listing them.
func BenchmarkList(b *testing.B) {
	const count = 200_000
	m := newManager(b)
	for i := range count {
		s := &subscription.Subscription{ID: fmt.Sprint("sub_", i), Number: uint64(i + 1), Owner: subscription.Admin, State: wire.Active}
		s.Name, s.URL = fmt.Sprint("bot-", i*7919%count), fmt.Sprint("https://bot.example/", i)
		s.Filters = []match.Filter{{DIDs: []string{fmt.Sprintf("did:web:%d.example", i)}}}
		if err := s.Compile(); err != nil {
			b.Fatal(err)
		}
		m.opts.Registry.Replace(nil, s)
	}
	for _, q := range []Query{{}, {Text: "bot-4242"}, {State: failing}, {Sort: "name"}, {Sort: "-queued"}} {
		q.Owner, q.Limit = subscription.Admin, 100
		b.Run("by="+q.Text+q.State+q.Sort, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(m.List(b.Context(), q))
			}
		})
	}
}
