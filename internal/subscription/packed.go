package subscription

import (
	"reflect"
	"time"

	"github.com/hookd/hookd/match"
)

// maxPackedValues bounds the filters of a packed subscription, because unpacking copies them.
const maxPackedValues = 64

// A packed subscription is how the Registry keeps one. With its filters a Subscription takes nearly a kilobyte, and most
// of that is empty or the same for many of an owner's. So this has the fields that differ, and shares the rest.
type packed struct {
	// rest has every field that is not below. If compiled is nil, it is the whole subscription.
	rest *Subscription

	id, name, url, secret string
	createdAt, filtersAt  int64      // in Unix nanoseconds
	compiled              *match.Set // It gives the filters too. It is nil if the subscription could not be packed.
	accounts              *Accounts
}

// packLocked shares the rest of s with one of its neighbours, if it can.
func (r *Registry) packLocked(s *Subscription) *packed {
	if !s.canBePacked() {
		return &packed{rest: s}
	}
	rest := &r.scratch
	*rest = *s
	rest.Number, rest.ID, rest.Name, rest.URL, rest.Secret = 0, "", "", "", ""
	rest.CreatedAt, rest.FiltersAt, rest.Filters, rest.Compiled, rest.Accounts = time.Time{}, time.Time{}, nil, nil, nil
	p := &packed{
		id: s.ID, name: s.Name, url: s.URL, secret: s.Secret,
		createdAt: s.CreatedAt.UnixNano(), filtersAt: s.FiltersAt.UnixNano(), compiled: s.Compiled, accounts: s.Accounts,
	}
	for _, other := range r.neighboursLocked(s) {
		if other.compiled != nil && reflect.DeepEqual(other.rest, rest) {
			p.rest = other.rest
			return p
		}
	}
	p.rest = new(*rest)
	return p
}

func (s *Subscription) canBePacked() bool {
	values := 0
	for _, f := range s.Filters {
		values += 1 + len(f.DIDs) + len(f.Collections) + len(f.Subjects) + len(f.Keywords) + len(f.Domains)
	}
	return values <= maxPackedValues && s.Compiled != nil && s.binding == nil && !s.CreatedAt.IsZero() && !s.FiltersAt.IsZero()
}

func (p *packed) unpack(number uint64) *Subscription {
	if p.compiled == nil {
		return p.rest
	}
	s := p.withoutFilters(number)
	s.Filters = p.compiled.Filters()
	return &s
}

func (p *packed) withoutFilters(number uint64) Subscription {
	s := *p.rest
	s.Filters = nil
	if p.compiled != nil {
		s.Number, s.ID, s.Name, s.URL, s.Secret = number, p.id, p.name, p.url, p.secret
		s.CreatedAt, s.FiltersAt = time.Unix(0, p.createdAt).UTC(), time.Unix(0, p.filtersAt).UTC()
		s.Compiled, s.Accounts = p.compiled, p.accounts
	}
	return s
}
