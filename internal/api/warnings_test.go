package api

import (
	"fmt"
	"strings"
	"testing"
)

func TestWarnings(t *testing.T) {
	w := newWorld(t)
	const stranger = "did:plc:aaaaaaaaaaaaaaaaaaaaaaaa"
	for filter, want := range map[string]string{
		`"collections": ["app.bsky.feed.like", "app.bsky.feed.posts"]`: "collections[1] did you mean app.bsky.feed.post?",
		`"collections": ["app.bksy.graph.follow"]`:                     "collections[0] app.bsky.graph.follow?",
		`"collections": ["app.bsky.feed.follow"]`:                      "collections[0] app.bsky.graph.follow?",
		`"collections": ["app.bsky.graph.listItem"]`:                   "collections[0] app.bsky.graph.listitem?",
		`"collections": ["app.bsky.feed"]`:                             "collections[0] app.bsky.feed.*?",
		`"collections": ["app.bsky.feed.post.*"]`:                      "collections[0] app.bsky.feed.post?",
		`"collections": ["app.bsky.*", "com.example.post"]`:            "",
		`"keywords": ["cats", "\"hot dog\""]`:                          "keywords[1] needs none: hot dog",
		`"keywords": ["“hot dog”"]`:                                    "keywords[0] quotes",
		`"keywords": ["cat*"]`:                                         "keywords[0] wildcard",
		`"keywords": ["dogs'", "'tis", "rock 'n' roll"]`:               "",
		`"subjects": ["https://bsky.app/profile/bob.test/lists/abc"]`:  "subjects[0] didsIn",
		`"dids": ["alice.test", "` + w.bob.DID[:20] + `"]`:             "dids[1] cut off",
		`"subjects": ["at://` + stranger + `/app.bsky.feed.post/a"]`:   "subjects[0] does not know",
		`"dids": ["` + w.bob.DID + `"]`:                                "",
	} {
		warnings := w.admin.post("{" + filter + "}").sub().Warnings
		field, phrase, warns := strings.Cut(want, " ")
		if warns && (len(warnings) != 1 || warnings[0].Field != "filters[0]."+field || !strings.Contains(warnings[0].Message, phrase)) || !warns && len(warnings) > 0 {
			t.Errorf("%s: got %v, want %s", filter, warnings, want)
		}
	}

	sub := w.admin.post(fmt.Sprintf(`{"dids": [%q, "alice.test"]}`, stranger)).sub()
	path := "/v1/subscriptions/" + sub.ID
	w.network.Close()
	w.restart()
	sub = w.admin.do("PATCH "+path, `{"url": "https://discord.com/api/webhooks/1/abc"}`).sub() // Nothing is queued, so nothing is sent.
	equal(t, "without the network", fmt.Sprint(fieldsOf(sub.Warnings), sub.Handles[w.alice.DID]), "[format filters[0].dids[0]]alice.test")
}
