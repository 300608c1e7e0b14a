package jetstream

import (
	"fmt"
	"reflect"
	"testing"
)

func numbered(format string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf(format, i)
	}
	return names
}

func TestFitWidensAFilterToTheServersLimits(t *testing.T) {
	type list = []string
	for name, tt := range map[string]struct{ given, want Filter }{
		"too wide a wildcard": {Filter{Collections: list{"com.*"}}, Filter{}},
		"too many collections": {
			Filter{Collections: append(numbered("com.example.deep.n%d", maxCollections), "org.example.note")},
			Filter{Collections: list{"com.example.deep.*", "org.example.note"}},
		},
		"too many authorities": {Filter{Collections: numbered("com.site%d.note", maxCollections+1)}, Filter{}},
		"too many accounts":    {Filter{DIDs: numbered("did:plc:%d", maxDIDs+1)}, Filter{}},
	} {
		if got := tt.given.Fit(); !reflect.DeepEqual(got, tt.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, tt.want)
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
