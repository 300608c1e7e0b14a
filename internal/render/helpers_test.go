package render_test

import (
	"encoding/json"
	"flag"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/simnet"
)

const (
	ana, ben = "did:plc:ana", "did:plc:ben"
	bensPost = "at://" + ben + "/app.bsky.feed.post/1"
	blobs    = "https://pds.example/xrpc/com.atproto.sync.getBlob?did=" + ana + "&cid="
)

type object = map[string]any

var readers = map[render.Format]func([]byte) (*simnet.ChatMessage, error){render.Discord: simnet.ReadDiscord, render.Slack: simnet.ReadSlack}

// A testEvent is an event with its context, before it is encoded.
type testEvent object

// commit is a record of Ana's, whose context knows Ben, his post, and the pictures 1 to 6.
func commit(collection, rkey string, record any) testEvent {
	var linked []object
	for _, cid := range "123456" {
		linked = append(linked, object{"cid": string(cid), "mimeType": "image/jpeg", "url": blobs + string(cid)})
	}
	bensProfile := object{"handle": "ben.example", "displayName": "Ben"}
	return testEvent{
		"id": "evt_" + rkey, "kind": "commit", "did": ana, "time": "2026-08-01T12:00:00.000Z",
		"commit": object{"operation": "create", "collection": collection, "rkey": rkey, "uri": "at://" + ana + "/" + collection + "/" + rkey, "record": record},
		"context": object{
			"author":   object{"handle": "ana.example", "displayName": "Ana", "avatar": blobs + "avatar"},
			"links":    object{"web": "https://bsky.app/profile/" + ana + "/post/" + rkey, "profile": "https://bsky.app/profile/" + ana, "blobs": linked},
			"refs":     object{bensPost: object{"record": object{"text": "Is it\nraining?"}, "author": bensProfile}},
			"accounts": object{ben: bensProfile},
		},
	}
}

func post(record object) testEvent { return commit(simnet.Posts, "2", record) }

func deletion() testEvent {
	return post(nil).with("commit", object{"operation": "delete", "collection": simnet.Posts})
}

func marker(kind string) testEvent { return testEvent{"kind": kind, "did": ana, kind: object{}} }

func gap() testEvent {
	return testEvent{"kind": "gap", "gap": object{"reason": "expired", "dropped": 1200, "from": "2026-08-01T10:00:00.000Z", "to": "2026-08-01T11:30:00.000Z"}}
}

func label(uri, value string, withdrawn bool) testEvent {
	return post(nil).with("kind", "label").with("commit", nil).with("label", object{"src": ben, "uri": uri, "val": value, "neg": withdrawn})
}

// with sets the field at a path whose steps are joined by spaces, or removes it if the value is nil.
func (e testEvent) with(path string, value any) testEvent {
	steps, at := strings.Split(path, " "), object(e)
	for _, step := range steps[:len(steps)-1] {
		at = at[step].(object)
	}
	if at[steps[len(steps)-1]] = value; value == nil {
		delete(at, steps[len(steps)-1])
	}
	return e
}

func images(cids string) (list []object) {
	for _, cid := range cids {
		list = append(list, object{"alt": "", "image": object{"ref": object{"$link": string(cid)}}})
	}
	return list
}

func linkFacet(start, end int, uri string) object {
	return object{"index": object{"byteStart": start, "byteEnd": end}, "features": []object{{"$type": "app.bsky.richtext.facet#link", "uri": uri}}}
}

func encode(events ...testEvent) (encoded [][]byte) {
	for _, e := range events {
		b, err := json.Marshal(e)
		if err != nil {
			panic(err)
		}
		encoded = append(encoded, b)
	}
	return encoded
}

// failer is a testing.TB or a rapid.T.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func newRenderer(t failer, format render.Format, body string) *render.Renderer {
	t.Helper()
	r, err := render.New(format, body)
	if err != nil {
		t.Fatalf("%s: %v", body, err)
	}
	return r
}

// shown returns what a channel sees of a message.
func shown(t failer, format render.Format, m render.Message) *simnet.ChatMessage {
	t.Helper()
	seen, err := readers[format](m.Body)
	if err != nil {
		t.Fatalf("%s refuses %s: %v", format, m.Body, err)
	}
	return seen
}

func forEachChat(t *testing.T, test func(*testing.T, render.Format, *render.Renderer)) {
	for format := range readers {
		t.Run(string(format), func(t *testing.T) { test(t, format, newRenderer(t, format, "")) })
	}
}

// flat puts a text on one line, and drops the invisible character that breaks a mention.
func flat(text string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(text, "\u2060", "")), " ")
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line may choose another.
	m.Run()
}
