//go:build examples

package examples_test

import (
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/test/internal/harness"
)

const notes = "com.example.note"

func note(rkey, text string) simnet.Op { return simnet.Put(notes, rkey, simnet.Record{"text": text}) }

// An appViewTest is the AppView's settings, and the accounts whose notes it must serve.
type appViewTest struct {
	env     []string
	authors []*simnet.Account
}

func (a *appViewTest) start(t *testing.T) (rec *recorder, subscription string) {
	rec = newRecorder(t)
	example := harness.Start(t, harness.Command(append(a.env, "WEBHOOK_URL="+rec.url), "python3", "../../examples/appview/appview.py"))
	rec.forwardTo(example.Await(t, listening))
	return rec, example.Await(t, active)
}

// awaitCopy waits until the AppView serves exactly the notes of the active authors.
func (a *appViewTest) awaitCopy(t *testing.T, rec *recorder) {
	t.Helper()
	want := map[string]string{}
	for _, author := range a.authors {
		for _, record := range author.Records() {
			if record.Collection == notes && author.Active() {
				want[record.URI] = record.CID
			}
		}
	}
	harness.Until(t, "the AppView serves the network's notes", func() bool { return maps.Equal(served(t, rec.target), want) })
}

func served(t *testing.T, origin string) map[string]string {
	records := map[string]string{}
	for cursor, more := "", true; more; more = cursor != "" {
		page := harness.Call[struct {
			Records []struct {
				URI, CID string
				Record   struct{ Text string }
			}
			Cursor string
		}](t, http.MethodGet, origin+"/records?cursor="+url.QueryEscape(cursor), nil, nil)
		for _, r := range page.Records {
			if records[r.URI] = r.CID; r.Record.Text == "" {
				t.Fatalf("%s has lost its text", r.URI)
			}
		}
		cursor = page.Cursor
	}
	return records
}

func testAppView(t *testing.T, hookd harness.Hookd, network *simnet.Network) {
	token := network.NewAccount("").Token(hookd.DID, "dev.hookd.createKey")
	key := harness.Call[struct{ Key string }](t, http.MethodPost, hookd.URL+"/v1/keys", harness.Bearer(token), harness.Object{"name": "appview"}).Key
	a := &appViewTest{authors: network.NewAccounts(5), env: []string{
		"COLLECTION=" + notes, "HOOKD_URL=" + hookd.URL + "/", "HOOKD_TOKEN=" + key,
		"DATABASE=" + filepath.Join(t.TempDir(), "appview.db"), "HOST=127.0.0.1", "PORT=0",
	}}
	alice, bob, carol, dave, newcomer := a.authors[0], a.authors[1], a.authors[2], a.authors[3], a.authors[4]
	alice.Fill(150, func(int) simnet.Op { return note("", "old") })
	for _, author := range a.authors[:4] {
		author.Commit(note("first", "héllo 🎉 \x00 '); --"), simnet.Post("of another lexicon"))
	}

	var subscription string
	var history request
	t.Run("first start", func(t *testing.T) {
		rec, name := a.start(t)
		a.awaitCopy(t, rec)
		subscription, history = name, rec.request(t, "at://"+alice.DID+"/"+notes+"/first")
		rec.mustRefuse(t, "a tampered body", history.replacing(`"id":"evt_`, `"id":"evt_x`))

		alice.Write(note("first", "edited"))
		bob.Withhold(simnet.Delete(notes, "first"), note("missed", "the relay never had this"))
		bob.Write(simnet.Post("this shows the gap"))
		carol.Deactivate()
		newcomer.Write(note("first", "new here"))
		a.awaitCopy(t, rec)
	})
	carol.Activate()
	dave.Delete()
	newcomer.Reset(note("second", "after a reset"))
	t.Run("restart", func(t *testing.T) {
		rec, name := a.start(t)
		if name != subscription {
			t.Errorf("made subscription %s beside %s", name, subscription)
		}
		rec.mustAccept(t, "a repeat from before the restart", history) // It must not undo the edit.
		dave.Activate()
		dave.Write(note("second", "back again"))
		a.awaitCopy(t, rec)
	})
}
