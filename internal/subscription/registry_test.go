package subscription

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

// numbered gives subscriptions that differ in every field of a record, and now and then in the rest.
func numbered(t *testing.T, n int) *Subscription {
	at := time.Date(2026, 1, 1, 0, 0, n, n, time.UTC)
	s := &Subscription{
		Number: uint64(n), ID: fmt.Sprint("sub_", n), Owner: fmt.Sprint("owner", n%3), State: wire.Active, CreatedAt: at, FiltersAt: at.Add(time.Hour),
		Spec: Spec{
			Name: fmt.Sprint("name", n), URL: fmt.Sprint("https://example.com/", n), Secret: fmt.Sprint("secret", n),
			Filters: []match.Filter{{DIDs: []string{fmt.Sprintf("did:web:b%d.example", n), "did:web:a.example"}}},
		},
	}
	switch n % 10 {
	case 1:
		s.Headers = map[string]string{"Authorization": fmt.Sprint(n)}
	case 2:
		s.Accounts = &Accounts{Unknown: s.Filters[0].DIDs}
	case 3:
		s.Filters = append(s.Filters, match.Filter{Keywords: []string{"Tea"}, Langs: []string{"en"}})
	case 4:
		s.Filters = slices.Repeat(s.Filters, maxPackedValues)
	}
	if err := s.Compile(); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTheRegistryGivesBackWhatItWasGiven(t *testing.T) {
	r := NewRegistry()
	var given, want []*Subscription
	for n := 1; n <= 2*recentSize; n++ {
		given = append(given, numbered(t, n))
		r.Replace(nil, given[n-1])
	}
	for i, s := range given {
		before := r.ByNumber(s.Number)
		switch i % 7 {
		case 0:
			if r.Replace(before, nil); r.ByNumber(s.Number) != nil || r.ByID(s.ID) != nil || r.ByName(s.Owner, s.Name) != nil {
				t.Fatalf("%s is still there", s.ID)
			}
			continue
		case 1:
			after := *s
			after.State, after.Name, s = wire.Paused, s.Name+"-paused", &after
			r.Replace(before, s)
		}
		want = append(want, s)
	}
	if !reflect.DeepEqual(slices.Collect(r.All()), want) {
		t.Error("All gives other subscriptions")
	}
	for i, got := range slices.Collect(r.AllWithoutFilters()) {
		if got.Filters = want[i].Filters; !reflect.DeepEqual(&got, want[i]) {
			t.Fatalf("AllWithoutFilters gives %+v, want %+v", got, want[i])
		}
	}
	for _, s := range want {
		for _, got := range []*Subscription{r.ByNumber(s.Number), r.ByID(s.ID), r.ByName(s.Owner, s.Name)} {
			if !reflect.DeepEqual(got, s) || got.Compiled != s.Compiled {
				t.Fatalf("got %+v, want %+v", got, s)
			}
		}
	}
}

func TestAnOwnersLikeSubscriptionsShareTheirRest(t *testing.T) {
	r := NewRegistry()
	for n := 5; n < 1000; n += 5 {
		r.Replace(nil, numbered(t, n))
	}
	rests := map[*Subscription]bool{}
	for _, rec := range r.packed {
		rests[rec.rest] = true
	}
	if len(rests) != 3 {
		t.Errorf("three owners have %d", len(rests))
	}
}
