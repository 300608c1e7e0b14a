package jetstream

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/hookd/hookd/match"
)

func numbered(format string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf(format, i)
	}
	return names
}

func TestCover(t *testing.T) {
	type list = []string
	a, b, post := "did:plc:a", "did:plc:b", "app.bsky.feed.post"
	for name, tt := range map[string]struct {
		filters []match.Filter
		want    *Filter
	}{
		"no filters": {nil, nil},
		"labels":     {[]match.Filter{{Labels: list{"spam"}, DIDs: list{a}}, {Kinds: list{"label"}}}, nil},
		"self-labels": {
			[]match.Filter{{Labels: list{"spam"}, Labelers: list{"self"}}},
			&Filter{Kinds: list{"commit"}},
		},
		"a union, with markers": {
			[]match.Filter{{DIDs: list{b, a}, Collections: list{post}}, {DIDs: list{a}, Collections: list{"app.bsky.feed.*", "com.example.note"}}},
			&Filter{DIDs: list{a, b}, Collections: list{"app.bsky.feed.*", "com.example.note"}},
		},
		"subjects come from anyone": {
			[]match.Filter{{DIDs: list{a}, Collections: list{post}}, {Subjects: list{b}}},
			&Filter{},
		},
		"markers do not widen collections": {
			[]match.Filter{{Kinds: list{"identity"}}, {Operations: list{"create"}, Collections: list{post}}},
			&Filter{Kinds: list{"commit", "identity"}, Collections: list{post}},
		},
		"too wide a wildcard": {[]match.Filter{{Collections: list{"com.*"}}}, &Filter{}},
		"too many collections": {
			[]match.Filter{{Collections: numbered("com.example.deep.n%d", maxCollections)}, {Collections: list{"org.example.note"}}},
			&Filter{Collections: list{"com.example.deep.*", "org.example.note"}},
		},
		"too many authorities": {[]match.Filter{{Collections: numbered("com.site%d.note", maxCollections+1)}}, &Filter{}},
		"too many accounts":    {[]match.Filter{{DIDs: numbered("did:plc:%d", maxDIDs)}, {DIDs: list{a}}}, &Filter{}},
	} {
		if got, ok := Cover(tt.filters); ok != (tt.want != nil) || ok && !reflect.DeepEqual(got, *tt.want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, ok, tt.want)
		}
	}
}

func TestIncludingWidensOnlyAsFarAsItMust(t *testing.T) {
	narrow := Filter{Kinds: []string{"commit"}, DIDs: []string{"did:plc:a"}, Collections: []string{"com.example.note"}}
	full := Filter{DIDs: numbered("did:plc:%d", maxDIDs), Collections: numbered("com.site%d.note", maxCollections)}
	like := &Event{Kind: "commit", DID: "did:plc:b", Collection: "app.bsky.feed.like"}
	sync := &Event{Kind: "sync", DID: "did:plc:c"}
	if narrow.Matcher()(like) || narrow.Including(like).Matcher()(sync) || narrow.Including(sync).Matcher()(like) {
		t.Error("an event passed without being included")
	}
	for _, f := range []Filter{{}, narrow, full} {
		wider := f.Including(like).Including(sync)
		if passes := wider.Matcher(); !passes(like) || !passes(sync) || len(wider.DIDs) > maxDIDs || len(wider.Collections) > maxCollections {
			t.Errorf("got %.200s", fmt.Sprint(wider))
		}
	}
}
