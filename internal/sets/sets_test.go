package sets

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var spellings = map[string]string{
	"at://did:plc:abc/app.bsky.graph.list/3k":                   "at://did:plc:abc/app.bsky.graph.list/3k",
	" https://bsky.app/profile/Ana.Example/lists/3k/?ref=share": "at://ana.example/app.bsky.graph.list/3k",
	"bsky.app/starter-pack/ana.example/3k":                      "at://ana.example/app.bsky.graph.starterpack/3k",
	"https://bsky.app/start/did%3Aplc%3Aabc/3k":                 "at://did:plc:abc/app.bsky.graph.starterpack/3k",
	"Follows: @Ana.example":                                     "follows:ana.example",
	"blocks:https://bsky.app/profile/did:plc:abc":               "blocks:did:plc:abc",
	"label:Spam@@mod.example":                                   "label:Spam@mod.example",
	"label:!hide":                                               "label:!hide",
	"collection:Com.Example.fooBar":                             "collection:com.example.fooBar",
	"SET: Team":                                                 "set:team",
}

func TestParseTakesWhatPeopleType(t *testing.T) {
	for typed, want := range spellings {
		if n, err := Parse(typed); err != nil || n.String() != want {
			t.Errorf("%q gave %s, %v", typed, n, err)
		}
	}
	for typed, advice := range map[string]string{
		"ana.example":                            "follows:ana.example",
		"https://go.bsky.app/abc":                "open it",
		"collection:com.example.*":               "whole collection",
		"label:":                                 "one value",
		"set:my team":                            "letters, digits",
		"at://did:plc:abc/app.bsky.feed.post/3k": "not a set",
	} {
		if _, err := Parse(typed); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("%q gave %v", typed, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for typed := range spellings {
		f.Add(typed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		if n, err := Parse(typed); err == nil {
			if again, err := Parse(n.String()); again != n {
				t.Errorf("%q is %+v, whose normal form is %+v (%v)", typed, n, again, err)
			}
		}
	})
}

func TestTheCatalogKnowsExactlyWhoIsInWhichSet(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	rapid.Check(t, func(t *rapid.T) {
		c, model := NewCatalog(), map[string][]uint32{}
		for range 200 {
			did, id := fmt.Sprint("did:plc:", rapid.IntRange(0, 20).Draw(t, "did")), rapid.Uint32Range(1, 3).Draw(t, "set")
			if i, found := slices.BinarySearch(model[did], id); found {
				c.RemoveMember(id, did)
				model[did] = slices.Delete(model[did], i, i+1)
			} else {
				c.AddMember(id, did)
				model[did] = slices.Insert(model[did], i, id)
			}
			if got := slices.Sorted(slices.Values(c.SetsOf([]byte(did), false, nil))); !slices.Equal(got, model[did]) {
				t.Fatalf("%s is in %v, want %v", did, got, model[did])
			}
		}
	})
}
