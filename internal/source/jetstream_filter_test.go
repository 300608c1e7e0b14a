package source

import (
	"reflect"
	"testing"

	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/match"
)

func TestJetstreamFilterAsksForAllThatTheFiltersNeed(t *testing.T) {
	type list = []string
	a, b, post := "did:plc:a", "did:plc:b", "app.bsky.feed.post"
	for name, tt := range map[string]struct {
		filters []match.Filter
		want    *jetstream.Filter
	}{
		"no filters": {nil, nil},
		"labels":     {[]match.Filter{{Labels: list{"spam"}, DIDs: list{a}}, {Kinds: list{"label"}}}, nil},
		"self-labels": {
			[]match.Filter{{Labels: list{"spam"}, Labelers: list{"self"}}},
			&jetstream.Filter{Kinds: list{"commit"}},
		},
		"a union, with markers": {
			[]match.Filter{{DIDs: list{b, a}, Collections: list{post}}, {DIDs: list{a}, Collections: list{"app.bsky.feed.*", "com.example.note"}}},
			&jetstream.Filter{DIDs: list{a, b}, Collections: list{"app.bsky.feed.*", "com.example.note"}},
		},
		"subjects come from anyone": {
			[]match.Filter{{DIDs: list{a}, Collections: list{post}}, {Subjects: list{b}}},
			&jetstream.Filter{},
		},
		"markers do not widen collections": {
			[]match.Filter{{Kinds: list{"identity"}}, {Operations: list{"create"}, Collections: list{post}}},
			&jetstream.Filter{Kinds: list{"commit", "identity"}, Collections: list{post}},
		},
	} {
		if got, ok := JetstreamFilter(tt.filters); ok != (tt.want != nil) || ok && !reflect.DeepEqual(got, *tt.want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, ok, tt.want)
		}
	}
}
