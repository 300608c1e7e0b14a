//go:build interop

package interop_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/test/internal/harness"
)

func following(accounts ...string) object { return object{"filters": []object{{"dids": accounts}}} }

func (n *network) testPost(t *testing.T) {
	alice, bob := n.newAccount(t, "alice"), n.newAccount(t, "bob")
	hookd := n.serve(t, alice)
	in := alice.subscribe(t, hookd, following(alice.DID))
	if in.subscription.Owner != alice.DID {
		t.Errorf("the owner is %s, want %s", in.subscription.Owner, alice.DID)
	}

	const text = "héllo 🎉 <b>"
	bob.post(t, "nobody asked for this")
	first := alice.post(t, text)
	created := in.awaitCommit(t, "create", first)
	var record struct{ Text string }
	if err := json.Unmarshal(created.Commit.Record, &record); err != nil || record.Text != text {
		t.Errorf("the record is %s (%v), want the text %q", created.Commit.Record, err, text)
	}
	if created.DID != alice.DID || created.Commit.CID != first.CID || !created.Live {
		t.Errorf("got %+v, want a live event for %+v", created, first)
	}

	second := alice.update(t, first, object{"text": "edited"})
	updated := in.awaitCommit(t, "update", second)
	if updated.Commit.CID != second.CID || updated.Commit.Prev != first.CID {
		t.Errorf("the update goes from %s to %s, want %s to %s", updated.Commit.Prev, updated.Commit.CID, first.CID, second.CID)
	}
	alice.delete(t, second)
	for _, e := range []simnet.Event{created, updated, in.awaitCommit(t, "delete", second)} {
		if e.Proof != "complete" {
			t.Errorf("the proof of the %s is %s", e.Commit.Operation, e.Proof)
		}
	}
	in.mustHold(t, "create "+first.URI, "update "+first.URI, "delete "+first.URI)

	used := alice.serviceAuth(t, hookd, "listSubscriptions")
	harness.Call[wire.SubscriptionList](t, http.MethodGet, hookd.URL+"/v1/subscriptions", used, nil)
	for name, c := range map[string]struct {
		auth http.Header
		want int
	}{
		"a token used twice":        {used, http.StatusUnauthorized},
		"another method's token":    {alice.serviceAuth(t, hookd, "getStatus"), http.StatusUnauthorized},
		"the PDS's own session":     {harness.Bearer(alice.AccessJwt), http.StatusUnauthorized},
		"an account not in --allow": {bob.serviceAuth(t, hookd, "listSubscriptions"), http.StatusForbidden},
	} {
		if status, body := harness.Send(t, http.MethodGet, hookd.URL+"/v1/subscriptions", c.auth, nil); status != c.want {
			t.Errorf("%s got %d %s, want %d", name, status, body, c.want)
		}
	}
}

func (n *network) testHandle(t *testing.T) {
	alice, bob := n.newAccount(t, "alice"), n.newAccount(t, "bob")
	in := alice.subscribe(t, n.serve(t, alice), following("@"+strings.ToUpper(bob.Handle)))
	if got := in.subscription.Filters[0].DIDs; !slices.Equal(got, []string{bob.DID}) {
		t.Errorf("the handle was stored as %q, want %s", got, bob.DID)
	}

	renamed := newHandle("robert")
	procedure[struct{}](t, bob, "com.atproto.identity.updateHandle", object{"handle": renamed})
	in.await(t, "the new handle", func(e simnet.Event) bool { return e.DID == bob.DID && e.Identity.Handle == renamed })
	in.awaitCommit(t, "create", bob.post(t, "still me"))
}

// A pair is two separate instances, on two upstream hosts, with one receiver and one secret.
func (n *network) testPair(t *testing.T) {
	alice := n.newAccount(t, "alice")
	in := newInbox(t)
	for _, relay := range []string{n.PDS, n.lossyRelay(t)} {
		filter := object{"dids": []string{alice.DID}, "collections": []string{simnet.Posts}, "kinds": []string{"commit"}}
		alice.register(t, n.serveFrom(t, relay, alice), in, object{"filters": []object{filter}})
	}
	first := alice.post(t, "first")
	alice.delete(t, alice.update(t, first, object{"text": "edited"}))

	events, err := in.Wait(harness.Context(t), func(events []simnet.Event) bool { return len(events) >= 6 })
	if err != nil {
		t.Fatalf("received %q, want three events from each: %v", describe(events), err)
	}
	if got, want := describe(simnet.FirstArrivals(events)), []string{"create " + first.URI, "update " + first.URI, "delete " + first.URI}; !slices.Equal(got, want) {
		t.Errorf("without repeated ids, received %q, want %q", got, want)
	}
}

func (n *network) testSubjects(t *testing.T) {
	bot, alice := n.newAccount(t, "bot"), n.newAccount(t, "alice")
	in := bot.subscribe(t, n.serve(t, bot), object{"filters": []object{{"subjects": []string{bot.Handle}}}})

	news := bot.post(t, "news")
	bot.mention(t, bot)
	alice.delete(t, alice.post(t, "about nobody"))
	mention := alice.mention(t, bot)
	reply := alice.create(t, simnet.Posts, object{"text": "a reply", "reply": object{"root": news, "parent": news}})
	quote := alice.create(t, simnet.Posts, object{"text": "a quote", "embed": object{"$type": "app.bsky.embed.record", "record": news}})
	like := alice.create(t, simnet.Likes, object{"subject": news})
	follow := alice.create(t, simnet.Follows, object{"subject": bot.DID})
	alice.delete(t, follow)

	if got := in.awaitCommit(t, "delete", follow).Commit.Matched; !slices.Equal(got, []string{bot.DID}) {
		t.Errorf("the unfollow matched %q, want %s", got, bot.DID)
	}
	in.mustHold(t, "create "+mention.URI, "create "+reply.URI, "create "+quote.URI, "create "+like.URI, "create "+follow.URI, "delete "+follow.URI)
}

func (n *network) testLabels(t *testing.T) {
	alice, bob := n.newAccount(t, "alice"), n.newAccount(t, "bob")
	hookd := n.serve(t, alice)
	in := alice.subscribe(t, hookd, object{"filters": []object{
		{"labels": []string{"spam"}, "dids": []string{alice.DID}},
		{"labels": []string{"rude"}, "labelers": []string{n.LabelerHandle}},
	}})
	harness.Until(t, "hookd reads the labeler", func() bool {
		auth := alice.serviceAuth(t, hookd, "getSubscription")
		sub := harness.Call[wire.Subscription](t, http.MethodGet, hookd.URL+"/v1/subscriptions/"+in.subscription.ID, auth, nil)
		return slices.ContainsFunc(sub.Stats.Upstreams, func(u wire.Upstream) bool { return u.Kind == "labeler" && u.Connected })
	})

	rude := bob.post(t, "how rude")
	n.label(t, bob.repoRef(), []string{"spam"}, []string{})
	n.label(t, alice.repoRef(), []string{"spam", "unasked"}, []string{})
	n.label(t, object{"$type": "com.atproto.repo.strongRef", "uri": rude.URI, "cid": rude.CID}, []string{"rude"}, []string{})
	in.await(t, "the label", func(e simnet.Event) bool { return e.Label.Val == "spam" }) // Ozone forgets it once it is negated.
	n.label(t, alice.repoRef(), []string{}, []string{"spam"})
	in.await(t, "the negation", func(e simnet.Event) bool { return e.Label.Neg })
	in.await(t, "the record's label", func(e simnet.Event) bool { return e.Label.Val == "rude" })

	got := map[string][]simnet.LabelEvent{}
	for _, e := range in.Events() {
		if e.Kind != "label" || e.Proof != "signed" || e.Label.Cts == "" {
			t.Errorf("got %+v, want a signed and dated label", e)
		}
		e.Label.Cts = ""
		got[e.DID] = append(got[e.DID], e.Label)
	}
	for did, want := range map[string][]simnet.LabelEvent{
		alice.DID: {{Src: n.Labeler, URI: alice.DID, Val: "spam"}, {Src: n.Labeler, URI: alice.DID, Val: "spam", Neg: true}},
		bob.DID:   {{Src: n.Labeler, URI: rude.URI, CID: rude.CID, Val: "rude"}},
	} {
		if !slices.Equal(got[did], want) {
			t.Errorf("the labels of %s are %+v, want %+v", did, got[did], want)
		}
	}
}

// label acts as Ozone's administrator.
func (n *network) label(t *testing.T, subject object, create, negate []string) {
	t.Helper()
	auth := http.Header{"Authorization": {"Basic " + base64.StdEncoding.EncodeToString([]byte("admin:"+n.adminPassword))}}
	harness.Call[struct{}](t, http.MethodPost, n.Ozone+"/xrpc/tools.ozone.moderation.emitEvent", auth, object{
		"event":     object{"$type": "tools.ozone.moderation.defs#modEventLabel", "createLabelVals": create, "negateLabelVals": negate},
		"subject":   subject,
		"createdBy": n.Labeler,
	})
}
