package subscription

import (
	"reflect"
	"time"

	"github.com/hookd/hookd/match"
)

// maxPackedValues bounds the filters of a packed subscription, because unpacking copies them.
const maxPackedValues = 64

// A record is how the Registry keeps a subscription. With its filters a Subscription takes nearly a kilobyte, and most
// of that is empty or the same for many of an owner's. So a packed record has the fields that differ, and shares the rest.
type record struct {
	// rest has every field that is not below. If the record is not packed, it is the whole subscription.
	rest *Subscription

	id, name, url, secret string
	createdAt, filtersAt  int64      // in Unix nanoseconds
	set                   *match.Set // It gives the filters too. It is nil if the record is not packed.
	accounts              *Accounts
}

// pack makes a record that shares its rest with one of the neighbours, if it can.
func pack(s *Subscription, neighbours []*record) *record {
	if !s.canBePacked() {
		return &record{rest: s}
	}
	rest := *s
	rest.Number, rest.ID, rest.Name, rest.URL, rest.Secret = 0, "", "", "", ""
	rest.CreatedAt, rest.FiltersAt, rest.Filters, rest.Set, rest.Accounts = time.Time{}, time.Time{}, nil, nil, nil
	r := &record{
		rest: &rest, id: s.ID, name: s.Name, url: s.URL, secret: s.Secret,
		createdAt: s.CreatedAt.UnixNano(), filtersAt: s.FiltersAt.UnixNano(), set: s.Set, accounts: s.Accounts,
	}
	for _, other := range neighbours {
		if other.set != nil && reflect.DeepEqual(other.rest, r.rest) {
			r.rest = other.rest
			break
		}
	}
	return r
}

func (s *Subscription) canBePacked() bool {
	values := 0
	for _, f := range s.Filters {
		values += 1 + len(f.DIDs) + len(f.Collections) + len(f.Subjects) + len(f.Keywords) + len(f.Domains)
	}
	return values <= maxPackedValues && s.Set != nil && s.binding == nil && !s.CreatedAt.IsZero() && !s.FiltersAt.IsZero()
}

func (r *record) unpack(number uint64) *Subscription {
	if r.set == nil {
		return r.rest
	}
	s := *r.rest
	s.Number, s.ID, s.Name, s.URL, s.Secret = number, r.id, r.name, r.url, r.secret
	s.CreatedAt, s.FiltersAt = time.Unix(0, r.createdAt).UTC(), time.Unix(0, r.filtersAt).UTC()
	s.Filters, s.Set, s.Accounts = r.set.Filters(), r.set, r.accounts
	return &s
}
