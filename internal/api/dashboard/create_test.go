//go:build browser

package dashboard_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/match"
)

func TestEachGoalMakesItsFilter(t *testing.T) {
	w := newWorld(t)
	list := w.alice.Write(simnet.List("friends"))
	alice, posts := []string{w.alice.DID}, []string{simnet.Posts}
	w.signIn(adminToken)
	for i, c := range []struct {
		goal, label, typed, name string
		want                     match.Filter
	}{
		{"An account", "Accounts", "https://bsky.app/profile/alice.test", "alice.test", match.Filter{DIDs: alice, Collections: posts}},
		{"An account", "Accounts", "@alice.test", "alice.test-2", match.Filter{DIDs: alice, Collections: posts}},
		{"A list", "List or starter pack", list.URI, "list-" + list.URI[strings.LastIndex(list.URI, "/")+1:], match.Filter{DIDsIn: []string{list.URI}, Collections: posts}},
		{"Replies, likes and", "Account or post", "alice.test", "mentions-alice.test", match.Filter{Subjects: alice, Collections: posts}},
		{"A hashtag", "Hashtags or words", "#caturday, new york", "caturday", match.Filter{Keywords: []string{"#caturday", "new york"}, Collections: posts}},
		{"What a labeler", "Label values", "spam", "labels", match.Filter{Labels: []string{"spam"}, Labelers: []string{w.labeler.DID}}},
		{"My lexicon", "Collections", "com.example.*", "com.example", match.Filter{Collections: []string{"com.example.*"}}},
	} {
		w.visit("#/new")
		w.click(c.goal)
		w.fill(c.label, c.typed)
		w.fill("Endpoint URL", w.receiver.URL)
		w.click("Create")
		w.see("Save the signing secret")
		created := w.subscriptions()[i]
		got, _ := json.Marshal(created.Filters)
		want, _ := json.Marshal([]match.Filter{c.want})
		if string(got) != string(want) || created.Name != c.name {
			t.Errorf("%s made %q with %s, want %q with %s", c.goal, created.Name, got, c.name, want)
		}
	}
}

// postUntil keeps alice posting until the page shows the text, since a preview sees only what happens while it listens.
func (w *world) postUntil(post, text string) {
	w.t.Helper()
	w.see("Listening")
	shown := eventually(func() bool {
		w.alice.Write(simnet.Post(post))
		return eval[bool](w.tab, `document.querySelector(".preview").innerText.includes(`+quote(text)+`)`)
	})
	if !shown {
		w.t.Fatalf("the preview lacks %q:\n%s", text, eval[string](w.tab, `document.querySelector(".preview").innerText`))
	}
}

func TestPreviewShowsMatchesAsTheyWouldLook(t *testing.T) {
	w := newWorld(t)
	w.signIn(adminToken)
	w.click("New subscription")
	w.see("Nothing to preview yet")
	w.inspect("create")
	w.click("A hashtag")
	w.fill("Hashtags or words", "#caturday")
	w.postUntil("It is #caturday", `"text": "It is #caturday"`)
	w.see("would have matched")
	w.inspect("preview-events")

	const post = "A *plain* #caturday " + markup
	for _, service := range []string{"Discord", "Slack"} {
		w.click(service)
		w.postUntil(post, "How it would look")
		w.wait(`["@alice.test", "Open on Bluesky", ` + quote(post) + `].every((text) => document.querySelector(".message").innerText.includes(text))`)
		w.inspect("preview-" + service)
	}

	w.click("Another service")
	w.fill("Body", `"heard: " + record.text`)
	w.postUntil("#caturday", "heard: #caturday")
	if len(w.subscriptions()) > 0 {
		t.Error("a preview made a subscription")
	}
}

func TestMistakesAreToldAtTheirFields(t *testing.T) {
	w := newWorld(t)
	w.tolerate("400")
	w.tolerate("409")
	w.subscribe("taken")
	w.signIn(adminToken)
	w.click("New subscription")
	w.fill("Accounts", w.alice.DID[:20])
	w.seeNote("filters[0].dids", "is no account's DID")
	w.fill("Accounts", "nobody.test")
	w.seeNote("filters[0].dids", "nobody.test")
	w.see("needs fixing first")

	w.fill("Accounts", "alice.test")
	w.click("Add more conditions")
	w.seeValue("filters[0].dids", "alice.test")
	w.fill("Collections", "app.bsky.feed.posts")
	w.fill("Keywords", `"open source"`)
	w.seeNote("filters[0].collections", "did you mean app.bsky.feed.post?")
	w.seeNote("filters[0].keywords", "quotes")
	w.inspect("warnings")

	w.fill("Endpoint URL", "ftp://bot.example")
	w.click("Create")
	w.seeNote("url", "https://")
	w.wait(focused + `.includes("Endpoint URL") && document.activeElement.ariaInvalid`)
	w.fill("Endpoint URL", strings.TrimPrefix(w.receiver.URL, "http://"))
	w.wait(`!document.activeElement.ariaInvalid`)
	w.fill("Name", "taken")
	w.seeValue("url", w.receiver.URL)
	w.click("Create")
	w.seeNote("name", "Another subscription has this name; choose another.")
	w.inspect("refused")

	w.fill("Name", "slips")
	w.click("Add a filter")
	w.click("Create")
	w.seeNote("filters[1]", "name some “Accounts” or collections, or ask for every record with the kind “commit”")
	w.click("Remove")
	w.click("Create")
	w.see("This may be a mistake", "Collections: ", "Keywords: ")
	w.inspect("created-with-warnings")
	w.click("Overview")
	w.see("2 warnings")
}

func TestKnownCollectionsArePickedAndDrawNoWarning(t *testing.T) {
	w := newWorld(t)
	w.signIn(adminToken)
	w.click("New subscription")
	w.click("My lexicon")
	w.fill("Collections", "com.example.note, app.bsky.feed.like")
	w.click("Pick known ones")
	w.click("Likes")
	w.click("Starter packs")
	w.seeValue("filters[0].collections", "com.example.note\napp.bsky.graph.starterpack")
	w.inspect("known-collections")

	known := eval[[]string](w.tab, `[...document.querySelectorAll(".known input")].map((box) => box.value)`)
	if warnings := w.subscribe("all", match.Filter{Collections: known}).Warnings; len(known) < 10 || len(warnings) > 0 {
		t.Errorf("the page offers %v, which draw %v", known, warnings)
	}
}

func TestAChatURLChoosesItsFormat(t *testing.T) {
	w := newWorld(t)
	w.signIn(adminToken)
	w.click("New subscription")
	w.fill("Endpoint URL", "discord.com/api/webhooks/1/token") // It is never submitted.
	w.fill("Discord webhook URL", "https://hooks.slack.com/services/T0/B0/token")
	w.fill("Slack webhook URL", "https://app.slack.com/client/T0/C0")
	w.press(kb.Tab)
	w.seeNote("url", "does not look like a Slack webhook")
}

func TestPreviewSaysWhyItHearsNothing(t *testing.T) {
	w := newWorld(t)
	w.network.Relay.Refuse(http.StatusBadGateway)
	w.signIn(adminToken)
	w.click("New subscription")
	w.fill("Accounts", "alice.test")
	w.see("not connected")
}
