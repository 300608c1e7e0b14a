//go:build interop

package interop_test

import (
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"net/http"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/test/internal/harness"
)

const profiles = "app.bsky.actor.profile"

func (n *network) testContext(t *testing.T) {
	alice, bob := n.newAccount(t, "alice"), n.newAccount(t, "bob") // Bob has no profile.
	avatar, picture := alice.uploadPicture(t, 1), alice.uploadPicture(t, 2)
	profile := ref{URI: "at://" + alice.DID + "/" + profiles + "/self"}
	alice.update(t, profile, object{"displayName": "Alice 🎉", "avatar": avatar.blob})
	parent := bob.post(t, "what is the view like?")
	request := object{"include": []string{"author", "links", "refs"}, "filters": []object{{"subjects": []string{bob.DID}}}}
	in := bob.subscribe(t, n.serve(t, bob), request)
	reply := func(record object) simnet.EventContext {
		t.Helper()
		record["reply"] = object{"root": parent, "parent": parent}
		context := in.awaitCommit(t, "create", alice.create(t, simnet.Posts, record)).Context
		if len(context.Missing) > 0 {
			t.Fatalf("the context is incomplete: %+v", context)
		}
		return context
	}

	got := reply(object{"text": "like this", "embed": object{"$type": "app.bsky.embed.images", "images": []object{{"alt": "a view", "image": picture.blob}}}})
	if got.Author.Handle != alice.Handle || got.Author.DisplayName != "Alice 🎉" {
		t.Errorf("the author is %+v, want %s and her name", got.Author, alice.Handle)
	}
	avatar.mustBeAt(t, got.Author.Avatar)
	if len(got.Links.Blobs) != 1 || got.Links.Blobs[0].MimeType != "image/png" {
		t.Fatalf("the blobs are %+v, want one PNG", got.Links.Blobs)
	}
	picture.mustBeAt(t, got.Links.Blobs[0].URL)
	found := got.Refs[parent.URI]
	if len(got.Refs) != 1 || found == nil {
		t.Fatalf("the refs are %+v, want only %s", got.Refs, parent.URI)
	}
	if found.CID != parent.CID || found.Author != (simnet.Author{Handle: bob.Handle}) || !bytes.Contains(found.Record, []byte("what is the view like?")) {
		t.Errorf("the parent is %s by %+v: %s", found.CID, found.Author, found.Record)
	}

	// No filter asks for these two changes, and both make something in the cache untrue.
	alice.update(t, profile, object{"displayName": "Alice B."})
	bob.delete(t, parent)
	got = reply(object{"text": "hello?"})
	if want := (simnet.Author{Handle: alice.Handle, DisplayName: "Alice B."}); got.Author != want {
		t.Errorf("after a change of profile, the author is %+v, want %+v", got.Author, want)
	}
	if found, listed := got.Refs[parent.URI]; !listed || found != nil {
		t.Errorf("after the parent's deletion, the refs are %+v, want null for it", got.Refs)
	}
}

// An upload is a file, and how a record names it.
type upload struct {
	file []byte
	blob json.RawMessage
}

// uploadPicture uploads a square PNG.
func (a *account) uploadPicture(t *testing.T, pixels int) upload {
	t.Helper()
	var file bytes.Buffer
	if err := png.Encode(&file, image.NewGray(image.Rect(0, 0, pixels, pixels))); err != nil {
		t.Fatal(err)
	}
	header := harness.Bearer(a.AccessJwt)
	header.Set("Content-Type", "image/png")
	status, body := harness.Send(t, http.MethodPost, a.pds+"/xrpc/com.atproto.repo.uploadBlob", header, file.Bytes())
	var answer struct{ Blob json.RawMessage }
	if err := json.Unmarshal(body, &answer); err != nil || status != http.StatusOK {
		t.Fatalf("uploadBlob: %d %s", status, body)
	}
	return upload{file.Bytes(), answer.Blob}
}

func (u upload) mustBeAt(t *testing.T, url string) {
	t.Helper()
	if status, body := harness.Send(t, http.MethodGet, url, nil, nil); status != http.StatusOK || !bytes.Equal(body, u.file) {
		t.Errorf("%s gave %d %q, want the uploaded file", url, status, body)
	}
}
