package include_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/pds"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/guard"
	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/match"
)

func TestReplyWithPictureOverSockets(t *testing.T) {
	network := newNetwork(t)
	resolver := identity.New(identity.Options{PLC: network.URL, HandleResolver: network.URL})
	defer resolver.Close()
	cache := include.New(include.Options{Resolver: resolver, PDS: pds.NewClient(guard.Policy{AllowPrivate: true}.Client())})
	defer cache.Close()

	ana, ben := network.NewAccount("ana.test"), network.NewAccount("ben.test", simnet.WithCurve(simnet.P256))
	avatar, avatarCID := blob("image/png", 1)
	picture, pictureCID := blob("image/jpeg", 2)
	ana.Write(simnet.Put(profiles, "self", simnet.Record{"displayName": `Ana "A"`, "avatar": avatar}))
	parent := ben.Write(simnet.Create(simnet.Posts, simnet.Record{"text": "first"}))
	op := simnet.Reply(parent, "second")
	op.Record["embed"] = simnet.Record{"images": []simnet.Record{{"image": picture}, {"image": picture}}}
	reply := ana.Write(op)

	original := eventOf(reply)
	blobs := network.URL + "/xrpc/com.atproto.sync.getBlob?did=" + ana.DID + "&cid="
	want := string(original[:len(original)-1]) + `,"context":{` +
		`"author":{"handle":"ana.test","displayName":"Ana \"A\"","avatar":"` + blobs + avatarCID + `"},` +
		`"links":{"web":"https://bsky.app/profile/` + ana.DID + `/post/` + reply.RKey + `","profile":"https://bsky.app/profile/` + ana.DID + `",` +
		`"blobs":[{"cid":"` + pictureCID + `","mimeType":"image/jpeg","url":"` + blobs + pictureCID + `"}]},` +
		`"refs":{"` + parent.URI + `":{"cid":"` + parent.CID + `","record":{"text":"first","$type":"app.bsky.feed.post"},"author":{"handle":"ben.test"}}}}}`
	if got := cache.Add(t.Context(), "owner", all, [][]byte{original}, 1, nil)[0]; string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestOnlyWhatIsAskedForIsLookedUp(t *testing.T) {
	inFakeTime(t, include.Options{}, func(t *testing.T, w *world) {
		ana := w.account("ana", "pds.test")
		like := eventOf(ana.Write(simnet.Like(ana.Write(simnet.Post("hello")))))
		if c := w.add("owner", include.Links, like)[0]; c.Author != nil || c.Refs != nil || c.Links.Web != "" || c.Links.Profile == "" {
			t.Errorf("links alone gave %+v", c)
		}
		marker := (&event.Event{Event: match.Event{Kind: event.KindIdentity, DID: []byte(ana.DID)}}).JSON(nil)
		others := [][]byte{marker, event.NewGap("", event.Gap{Reason: event.GapExpired, To: time.Now()}).JSON(nil)}
		if got := w.Add(t.Context(), "owner", all, others, math.MaxInt, nil); !slices.EqualFunc(got, others, bytes.Equal) {
			t.Errorf("a marker and a gap became %s", got)
		}
		if requests := w.PLC.Requests(simnet.All) + w.PDS.Requests(simnet.All); requests != 0 {
			t.Errorf("%d requests", requests)
		}
	})
}

func TestRefs(t *testing.T) {
	inFakeTime(t, include.Options{}, func(t *testing.T, w *world) {
		ana, ben, gone := w.account("ana", "pds.test"), w.account("ben", "pds.test"), w.account("gone", "pds.test")
		var uris []string
		for i := range 8 {
			uris = append(uris, ben.Write(simnet.Post(fmt.Sprint(i))).URI)
		}
		c := w.contextOf(ana.Write(simnet.Create("com.example.thing", simnet.Record{
			"a": append([]string{"at://ben.test/app.bsky.feed.post/1", "at://" + ben.DID}, uris...), "subject": simnet.Record{"uri": uris[7]},
		})))
		if len(c.Refs) != 5 || c.Refs[uris[7]].Record.Text != "7" || c.Refs[uris[3]].Author.DisplayName != "BEN" || c.Missing != nil {
			t.Errorf("the subject and the first four others gave %+v", c)
		}

		deleted, ofDeactivated := ben.Write(simnet.Post("deleted")), gone.Write(simnet.Post("hidden"))
		ben.Write(deleted.Delete())
		gone.Deactivate()
		for _, post := range []simnet.Written{deleted, ofDeactivated} {
			c := w.contextOf(ana.Write(simnet.Like(post)))
			if ref, listed := c.Refs[post.URI]; !listed || ref != nil || c.Missing != nil {
				t.Errorf("a record that is gone gave %+v", c)
			}
		}

		huge := ben.Write(simnet.Post(strings.Repeat("x", 70_000)))
		if c := w.contextOf(ana.Write(simnet.Like(huge))); len(c.Refs) != 0 || !slices.Equal(c.Missing, []string{"refs"}) {
			t.Errorf("a huge record gave %d refs, missing %v", len(c.Refs), c.Missing)
		}
	})
}

func TestLabelsAndFollows(t *testing.T) {
	inFakeTime(t, include.Options{}, func(t *testing.T, w *world) {
		ana, mod := w.account("ana", "pds.test"), w.account("mod", "pds.test")
		post := ana.Write(simnet.Post("hello"))
		label := func(did, uri string) eventContext {
			e := event.Event{Event: match.Event{Kind: event.KindLabel, DID: []byte(did), Label: &match.Label{Src: mod.DID, URI: uri, Val: `","did":"x`}}}
			return w.add("owner", all|include.Accounts, e.JSON(nil))[0]
		}
		if c := label(ana.DID, post.URI); c.Author.Handle != "ana.test" || c.Refs[post.URI].Record.Text != "hello" ||
			!strings.HasSuffix(c.Links.Web, post.RKey) || c.Accounts[mod.DID].Handle != "mod.test" {
			t.Errorf("a label on a post gave %+v", c)
		}
		if c := label(ana.DID, ana.DID); len(c.Refs) != 0 || c.Links.Web != c.Links.Profile {
			t.Errorf("a label on an account gave %+v", c)
		}
		if c := label("", "https://example.com"); c.Author != nil || c.Missing != nil {
			t.Errorf("a label on a page gave %+v", c)
		}
		if c := w.add("owner", include.Accounts, eventOf(mod.Write(simnet.Follow(ana.DID))))[0]; c.Accounts[ana.DID].DisplayName != "ANA" {
			t.Errorf("a follow gave %+v", c)
		}
	})
}

func TestHandleMustLeadBack(t *testing.T) {
	inFakeTime(t, include.Options{}, func(t *testing.T, w *world) {
		ana := w.account("ana", "pds.test")
		w.account("ben", "pds.test").SetHandle("ana.test")
		if c := w.contextOf(ana.Write(simnet.Post("hello"))); *c.Author != (author{Handle: "handle.invalid", DisplayName: "ANA"}) || c.Missing != nil {
			t.Errorf("got %+v, missing %v", c.Author, c.Missing)
		}
	})
}

func TestLyingPDSCostsTheContext(t *testing.T) {
	for name, lie := range map[string]func(proof, othersProof []byte) (int, []byte){
		"altered record": func(proof, _ []byte) (int, []byte) {
			return 200, bytes.Replace(proof, []byte("ANA"), []byte("EVE"), 1)
		},
		"another's proof": func(_, othersProof []byte) (int, []byte) { return 200, othersProof },
		"cut short":       func(proof, _ []byte) (int, []byte) { return 200, proof[:len(proof)/2] },
		"endless":         func(proof, _ []byte) (int, []byte) { return 200, append(proof, make([]byte, 1<<20)...) },
		"unproved absence": func(_, _ []byte) (int, []byte) {
			return 400, []byte(`{"error": "RecordNotFound"}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, include.Options{}, func(t *testing.T, w *world) {
				ana, eve := w.account("ana", "pds.test"), w.account("eve", "pds.test")
				like := ana.Write(simnet.Like(simnet.Written{URI: "at://" + ana.DID + "/" + profiles + "/self"}))
				proofOf := func(a *simnet.Account) []byte {
					answer := httptest.NewRecorder()
					w.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/xrpc/com.atproto.sync.getRecord?rkey=self&collection="+profiles+"&did="+a.DID, nil))
					return answer.Body.Bytes()
				}
				status, body := lie(proofOf(ana), proofOf(eve))
				w.PDS.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
					w.WriteHeader(status)
					_, _ = w.Write(body)
					return true
				})
				if c := w.contextOf(like); *c.Author != (author{Handle: "ana.test"}) || len(c.Refs) != 0 || !slices.Equal(c.Missing, []string{"author", "refs"}) {
					t.Errorf("got %+v and %+v", c, c.Author)
				}
				w.PDS.Intercept(nil)
				time.Sleep(10 * time.Second)
				if c := w.contextOf(like); c.Author.DisplayName != "ANA" || c.Missing != nil {
					t.Errorf("once it was honest, got %+v", c)
				}
			})
		})
	}
}

func TestProofsAreCheckedAgainstTheCurrentKey(t *testing.T) {
	inFakeTime(t, include.Options{}, func(t *testing.T, w *world) {
		ana := w.account("ana", "pds.test")
		w.contextOf(ana.Write(simnet.Post("caches the key")))
		time.Sleep(time.Second)
		unfreeze := w.PLC.Freeze(ana)
		ana.RotateKey(simnet.P256)
		if c := w.contextOf(ana.Write(simnet.Like(ana.Write(simnet.Post("one"))))); len(c.Refs) != 0 {
			t.Errorf("a key that the directory does not have proved %+v", c.Refs)
		}
		unfreeze()
		time.Sleep(time.Second)
		if c := w.contextOf(ana.Write(simnet.Like(ana.Write(simnet.Post("two"))))); len(c.Refs) != 1 {
			t.Errorf("a key that changed without notice gave %+v", c)
		}
	})
}

func TestResultsAreSharedUntilTheyChange(t *testing.T) {
	inFakeTime(t, include.Options{}, func(t *testing.T, w *world) {
		ana := w.account("ana", "pds.test")
		post := ana.Write(simnet.Post("old"))
		like := ana.Write(simnet.Like(post))
		rename := func(name string) { ana.Write(simnet.Put(profiles, "self", simnet.Record{"displayName": name})) }
		changed := func(collection, rkey string) { w.RecordChanged([]byte(ana.DID), []byte(collection), []byte(rkey)) }
		expect := func(step, want string, requests int) {
			t.Helper()
			c := w.contextOf(like)
			if got := c.Author.Handle + " " + c.Author.DisplayName + " " + c.Refs[post.URI].Record.Text; got != want || w.PDS.Requests(simnet.All) != requests {
				t.Errorf("%s: %q after %d requests, want %q after %d", step, got, w.PDS.Requests(simnet.All), want, requests)
			}
		}
		w.PDS.Delay(time.Second)
		w.Prefetch("another", all, eventOf(like))
		expect("first", "ana.test ANA old", 2)
		changed(simnet.Posts, "unrelated")
		expect("cached", "ana.test ANA old", 2)

		ana.Write(post.Update(simnet.Record{"text": "new"}))
		changed(post.Collection, post.RKey)
		expect("record", "ana.test ANA new", 3)
		rename("A")
		changed(profiles, "self")
		expect("profile", "ana.test A new", 4)
		ana.SetHandle("moved.test")
		w.resolver.Invalidate(ana.DID)
		w.AccountChanged([]byte(ana.DID))
		expect("identity", "moved.test A new", 6)
		rename("B")
		time.Sleep(time.Hour)
		expect("age", "moved.test B new", 8)
		w.Clear()
		if w.Stats().Bytes != 0 {
			t.Errorf("an empty cache counts %d bytes", w.Stats().Bytes)
		}
	})
}

func TestAnswerThatCrossesAChangeIsNotCached(t *testing.T) {
	inFakeTime(t, include.Options{}, func(t *testing.T, w *world) {
		ana := w.account("ana", "pds.test")
		post := ana.Write(simnet.Post("hello"))
		w.PDS.Intercept(func(http.ResponseWriter, *http.Request) bool {
			w.RecordChanged([]byte(ana.DID), []byte(profiles), []byte("self"))
			return false
		})
		first := w.contextOf(post)
		w.contextOf(post)
		if first.Missing != nil || w.PDS.Requests(simnet.All) != 2 {
			t.Errorf("missing %v, after %d requests", first.Missing, w.PDS.Requests(simnet.All))
		}
	})
}

func TestChangesDoNotAllocate(t *testing.T) {
	w := newWorld(t, newNetwork(t), include.Options{})
	ana := w.account("ana", "pds.test")
	w.contextOf(ana.Write(simnet.Like(ana.Write(simnet.Post("hello")))))
	did, other, collection, rkey := []byte(ana.DID), []byte("did:plc:other"), []byte(simnet.Posts), bytes.Repeat([]byte("k"), 512)
	if n := testing.AllocsPerRun(100, func() {
		w.RecordChanged(did, collection, rkey)
		w.RecordChanged(other, collection, rkey)
		w.AccountChanged(other)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestMemoryAndBatchesAreBounded(t *testing.T) {
	const maxBytes = 200_000
	inFakeTime(t, include.Options{MaxBytes: maxBytes}, func(t *testing.T, w *world) {
		ana := w.account("ana", "pds.test")
		var likes [][]byte
		for range 20 {
			likes = append(likes, eventOf(ana.Write(simnet.Like(ana.Write(simnet.Post(strings.Repeat("x", 50_000)))))))
		}
		if complete := countComplete(w.add("owner", all, likes...)); complete != len(likes) || w.Stats().Bytes > maxBytes {
			t.Errorf("%d events are complete, and the cache has %d bytes", complete, w.Stats().Bytes)
		}
		if got := w.Add(t.Context(), "owner", all, likes, 120_000, nil); len(got) != 2 {
			t.Errorf("120 KB hold %d events of 50 KB", len(got))
		}
	})
}

func TestParseParts(t *testing.T) {
	if parts, err := include.ParseParts([]string{"refs", "author", "refs"}); parts != include.Author|include.Refs || err != nil {
		t.Errorf("got %v, %v", parts, err)
	}
	for _, name := range []string{"accounts", "profile", ""} {
		if _, err := include.ParseParts([]string{name}); err == nil {
			t.Errorf("%q was taken", name)
		}
	}
}

// Whatever a record holds, its event stays JSON and its context describes the event's own account.
func FuzzAdd(f *testing.F) {
	f.Add(`{"did":"did:plc:x","kind":"gap","uri":"at://did:plc:x/app.bsky.feed.post/1","context":{}}`, "time")
	f.Add(`{"a":[{"cid":"bafkreiaaaaaaaa","mimeType":"\""}],"subject":"did:plc:y"}`, `","uri":"at://did:plc:x,"record":`)
	w := newWorld(f, newNetwork(f), include.Options{})
	ana := w.account("ana", "pds.test")
	f.Fuzz(func(t *testing.T, recordJSON, timestamp string) {
		record, _ := dagcbor.FromJSON([]byte(recordJSON))
		e := event.Event{Event: match.Event{
			Kind: event.KindCommit, Operation: event.Create, DID: []byte(ana.DID), Collection: []byte(simnet.Posts), RKey: []byte("1"), Time: []byte(timestamp), Record: record,
		}}
		added := w.Add(t.Context(), "owner", all|include.Accounts, [][]byte{e.JSON(nil)}, 1, nil)[0]
		var got struct {
			Context struct {
				Author author
				Links  struct{ Web string }
			}
		}
		if err := json.Unmarshal(added, &got); err != nil || got.Context.Author.Handle != "ana.test" || got.Context.Links.Web != include.WebURL(e.URI()) {
			t.Errorf("got %s: %v", added, err)
		}
	})
}
