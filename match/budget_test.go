package match

import (
	"testing"
	"time"
)

// A countingBudget allows a number of expressions, however long they take.
type countingBudget struct {
	allowed, asked, runs int
	spent                time.Duration
}

func (b *countingBudget) Available() bool { b.asked++; return b.runs < b.allowed }

func (b *countingBudget) Spend(d time.Duration) { b.runs++; b.spent += d }

func TestExpressionsDoNotRunWithoutABudget(t *testing.T) {
	cat, deletion := saying("cat"), commit(alice, "delete", posts, "")
	for _, tc := range []struct {
		filters string
		e       *Event
		want    *Hit // nil is no match
	}{
		{`{"where": "record.absent"}`, cat, &Hit{Undecided: true, Updates: true, Deletes: true, Markers: true}},
		{`{"where": "event.proof == 'none'"}`, cat, &Hit{Undecided: true, Markers: true}},
		{`{"where": "!event.live"}`, deletion, &Hit{Undecided: true, Markers: true}},
		{`{"dids": ["ALICE"]}, {"dids": ["ALICE"], "where": "!event.live"}`, cat, &Hit{Undecided: true}},
		{`{"keywords": ["cat"], "operations": ["create"], "where": "!event.live"}`, cat, &Hit{Undecided: true, Matched: []string{"cat"}}},
		{`{"labelers": ["LABELER"], "where": "event.label.neg"}`, label(labeler, bob, "", "spam"), &Hit{Undecided: true}},
		{`{"kinds": ["account"], "where": "event.account.active"}`, marker("account", bob), &Hit{Undecided: true}},

		// None of these needs its expression.
		{`{"dids": ["ALICE"]}, {"dids": ["BOB"], "where": "event.live"}`, cat, &Hit{}},
		{`{"dids": ["ALICE"], "where": "!event.live"}`, marker("account", alice), &Hit{}},
		{`{"keywords": ["dog"], "where": "event.live"}`, cat, nil},
		{`{"where": "has(record.text)"}`, post(alice, ""), nil},
	} {
		var b countingBudget
		s := compile(parse(tc.filters)...).WithBudget(&b)
		got, ok := ask(t, s, tc.e)
		if ok != (tc.want != nil) || ok && !sameHit(got, *tc.want) {
			t.Errorf("%s: got %+v, %v; want %+v", tc.filters, got, ok, tc.want)
		}
		if b.runs > 0 || s.WhereErrors() > 0 || (b.asked > 0) != got.Undecided {
			t.Errorf("%s: the budget is %+v, with %d errors", tc.filters, b, s.WhereErrors())
		}
	}
}

func TestEachExpressionIsChargedToItsOwnBudget(t *testing.T) {
	plain := compile(parse(`{"where": "record.absent"}, {"where": "record.few.all(n, n > 1)"}`)...)
	small, large := &countingBudget{allowed: 3}, &countingBudget{allowed: 100}
	var x Index
	x.Put(1, plain.WithBudget(small))
	x.Put(2, plain.WithBudget(large))
	x.Put(3, plain)
	e := post(alice, `{"few": [2, 3, 1]}`)
	if x.WantsRecord(e) || small.runs != 2 || large.runs != 2 {
		t.Fatalf("WantsRecord left the budgets at %+v and %+v", small, large)
	}
	if hits := x.Match(e, nil); len(hits) != 1 || hits[0].ID != 1 || !hits[0].Undecided {
		t.Errorf("got %+v", hits)
	}
	if small.runs != 3 || large.runs != 4 || large.spent <= 0 {
		t.Errorf("Match left the budgets at %+v and %+v", small, large)
	}
	if _, ok := plain.Match(e); ok || plain.WhereErrors() != 1 || plain.WithBudget(small).WhereErrors() != 1 {
		t.Errorf("the plain set says %v, with %d errors", ok, plain.WhereErrors())
	}
}
