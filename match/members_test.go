package match

import (
	"strings"
	"testing"
)

func aliceIsAFriend() *plainSets {
	return &plainSets{members: map[string][]string{alice: {"friends"}}, soon: map[string][]string{bob: {"friends"}}}
}

func TestSetsThatCannotMatchAreRefused(t *testing.T) {
	for filters, want := range map[string]string{
		`{"didsNotIn": ["muted"]}`:                        "filters[0].didsNotIn: this only narrows",
		`{"didsIn": ["muted"], "didsNotIn": [" muted "]}`: "filters[0].didsNotIn: it has every set",
		`{"kinds": ["member"], "dids": ["ALICE"]}`:        `filters[0].kinds: the kind "member"`,
		`{"didsIn": [" "]}`:                               "filters[0].didsIn[0]: the set is blank",
		`{"subjectsIn": []}`:                              "filters[0].subjectsIn: an empty list",
		`{"subjectsIn": ["a"], "kinds": ["account"]}`:     "filters[0].subjectsIn: only a commit",
		`{"subjectsIn": ["a"], "operations": ["delete"]}`: "filters[0].operations: a delete has no record",

		`{"didsIn": ["a"` + strings.Repeat(`, "a"`, maxSets) + `]}`: "filters[0].didsIn: 21 values",
	} {
		if _, err := Compile(parse(filters)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v", filters, err)
		}
	}
}

func TestSetsAreNeverReadyUntilBound(t *testing.T) {
	sets, e := aliceIsAFriend(), post(alice, `{}`)
	for _, filters := range []string{`{"didsIn": ["friends"]}`, `{"didsNotIn": ["muted"], "collections": ["POSTS"]}`} {
		s := compile(parse(filters)...)
		for _, bound := range []*Set{s.WithMembers(sets, setID).WithBudget(nil), s.WithBudget(nil).WithMembers(sets, setID)} {
			if _, ok := ask(t, bound, e); !ok {
				t.Errorf("%s: no match when bound", filters)
			}
		}
		x := Index{Members: sets}
		x.Put(1, s)
		if _, ok := ask(t, s, e); ok || x.Match(e, nil) != nil || x.MayBeNamed(e.DID) {
			t.Errorf("%s: a match when not bound", filters)
		}
	}
}

func TestAnEventsOwnSetsReplaceTheCurrentOnes(t *testing.T) {
	s := compile(Filter{DIDsIn: []string{"friends"}}).WithMembers(aliceIsAFriend(), setID)
	joinedSince, leftSince := post(alice, `{}`), post(bot, `{}`)
	joinedSince.Sets, leftSince.Sets = []uint32{}, []uint32{setID("friends")}
	x := Index{Members: s.members}
	x.Put(1, s)
	for e, want := range map[*Event]bool{joinedSince: false, leftSince: true} {
		if _, got := s.Match(e); got != want || (x.Match(e, nil) != nil) != want {
			t.Errorf("%s: want %v", e.DID, want)
		}
	}
}

func TestWhatMayMatchOnceSetsHaveChangedIsVerified(t *testing.T) {
	sets := aliceIsAFriend()
	sets.loading = someSets
	for filters, e := range map[string]*Event{
		`{"didsIn": ["friends"], "collections": ["LIKES"]}`:      post(bob, `{}`),
		`{"didsIn": ["friends"], "kinds": ["identity"]}`:         marker("identity", bob),
		`{"subjectsIn": ["friends"]}`:                            post(alice, `{"subject": "BOB"}`),
		`{"didsNotIn": ["friends"], "keywords": ["cat", "dog"]}`: saying("cat"),
	} {
		x := Index{Members: sets}
		x.Put(1, compile(parse(filters)...).WithMembers(sets, setID))
		if !worthVerifying(&x, e) || x.Match(e, nil) != nil {
			t.Errorf("%s: it should be verified, and not yet match", filters)
		}
	}
}

func TestWhatAHitBySetsAsksToBeRemembered(t *testing.T) {
	sets := &plainSets{members: map[string][]string{alice: {"friends"}, bot: {"friends"}}}
	e := post(alice, `{"a": "BOTPOST", "b": "ALICE", "c": "BOB"}`)
	for filters, want := range map[string]Hit{
		`{"didsIn": ["friends"]}`:                            {},
		`{"didsNotIn": ["muted"], "collections": ["POSTS"]}`: {Markers: true},
		`{"subjectsIn": ["friends"]}`:                        {Matched: []string{bot}, Updates: true, Deletes: true, Markers: true},
		// Alice may have left the set by the time that she deletes the record.
		`{"where": "has(record.a)"}, {"didsIn": ["friends"]}`: {Updates: true, Deletes: true, Markers: true},
	} {
		if got, ok := ask(t, compile(parse(filters)...).WithMembers(sets, setID), e); !ok || !sameHit(got, want) {
			t.Errorf("%s: got %+v, %v; want %+v", filters, got, ok, want)
		}
	}
}

func TestMembersIsAskedOnceHoweverManyFiltersUseSets(t *testing.T) {
	e := post(alice, `{}`)
	for filters, want := range map[string]int{`{"dids": ["ALICE"]}`: 0, `{"didsIn": ["friends"], "didsNotIn": ["muted"]}`: 1} {
		sets := aliceIsAFriend()
		x := Index{Members: sets}
		for id := range uint64(100) {
			x.Put(id, compile(parse(filters)...).WithMembers(sets, setID))
		}
		for name, question := range map[string]func() bool{
			"Match":       func() bool { return len(x.Match(e, nil)) == 100 },
			"Wants":       func() bool { return x.Wants(e.DID, e.Collection, e.Operation) == Yes },
			"WantsRecord": func() bool { return x.WantsRecord(e) },
			"MayBeNamed":  func() bool { return x.MayBeNamed(e.DID) },
		} {
			if sets.asked = 0; !question() || sets.asked != want {
				t.Errorf("%s, %s: asked %d times, want %d and a match", filters, name, sets.asked, want)
			}
		}
	}
}
