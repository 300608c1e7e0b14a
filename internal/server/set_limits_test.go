package server

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

const guestAccounts = 3

// startWithGuest starts a hookd that admits guests, and returns a client for one.
func (w *world) startWithGuest() *client.Client {
	w.config.Allow, w.config.Guests.Accounts, w.config.ServiceDID = []string{"*"}, guestAccounts, "did:web:hookd.test"
	w.start()
	return w.newGuest()
}

func (w *world) newGuest() *client.Client {
	api := w.clientWith(w.net.NewAccount("").Token(w.config.ServiceDID, "dev.hookd.createKey"))
	key, err := api.CreateKey(w.ctx, "")
	w.must(err)
	return w.clientWith(key.Key)
}

func (w *world) clientWith(token string) *client.Client {
	connections := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	return &client.Client{URL: w.server.URL(), Token: token, HTTP: connections}
}

func requestForPostsIn(set string) client.Request {
	request := client.Request{}
	request.Filters = append(request.Filters, []byte(`{"collections": ["app.bsky.feed.post"], "didsIn": ["`+set+`"]}`))
	return request
}

func (w *world) subscribeAs(api *client.Client, set string) (*subscriber, error) {
	r := w.newReceiver()
	request := requestForPostsIn(set)
	request.URL, request.Secret = &r.URL, &r.Secret
	created, err := api.Create(w.ctx, request)
	return &subscriber{Receiver: r, w: w, path: "/v1/subscriptions/" + created.ID}, err
}

func (w *world) isRefused(err error, status int, phrase string) {
	w.Helper()
	if client.StatusOf(err) != status || !strings.Contains(err.Error(), phrase) {
		w.Errorf("got %d %v, want %d and %q", client.StatusOf(err), err, status, phrase)
	}
}

func (w *world) hasNoSetsOrSubscriptions() {
	w.Helper()
	w.eventually("no set is stored", func() bool { return w.parts().db.SetsSize() == 0 && len(w.parts().registry.Sets.All()) == 0 })
	if all := call[wire.SubscriptionList](w, http.MethodGet, "/v1/subscriptions", nil).Subscriptions; len(all) > 0 {
		w.Errorf("subscriptions %+v", all)
	}
}

// listOf makes a list, and returns it and its items.
func (w *world) listOf(members ...*simnet.Account) (owner *simnet.Account, list simnet.Written, items []simnet.Written) {
	owner = w.net.NewAccount("")
	list = owner.Write(simnet.List("list"))
	for _, member := range members {
		items = append(items, owner.Write(simnet.ListItem(list, member.DID)))
	}
	return owner, list, items
}

func (s *subscriber) setIsFull(members int64) {
	s.w.Helper()
	s.w.eventually("the set says that it is full", func() bool {
		return strings.Contains(s.setIs("ready", members).Error, "stopped growing, because a guest may have 3 accounts")
	})
}

func TestAListThatDoesNotExistIsRefusedAndNothingIsStored(t *testing.T) {
	w := newWorld(t)
	owner, list, _ := w.listOf(w.net.NewAccount(""))
	owner.Write(list.Delete()) // Its item is still there.
	pack := owner.Write(simnet.Create(simnet.StarterPacks, simnet.Record{"list": list.URI}))
	w.start()
	admin := w.clientWith(w.server.AdminToken())
	for _, set := range []string{list.URI, pack.URI, pack.URI + "x", "follows:did:plc:aaaaaaaaaaaaaaaaaaaaaaaa"} {
		_, err := w.subscribeAs(admin, set)
		w.isRefused(err, http.StatusBadRequest, "filters[0].didsIn[0]: "+set)
		w.isRefused(err, http.StatusBadRequest, "does not exist")
		w.hasNoSetsOrSubscriptions()
	}

	s := w.subscribe(nil, allPosts)
	_, err := admin.Subscription(s.show().ID).Update(w.ctx, requestForPostsIn(list.URI))
	w.isRefused(err, http.StatusBadRequest, "does not exist")
	s.next("create " + owner.Write(simnet.Post("the old filter holds")).RKey)
}

func TestAGuestsListOverItsQuotaIsRefused(t *testing.T) {
	w := newWorld(t)
	_, list, _ := w.listOf(w.net.NewAccounts(guestAccounts + 1)...)
	guest := w.startWithGuest()
	_, err := w.subscribeAs(guest, list.URI)
	w.isRefused(err, http.StatusForbidden, "too many members")
	w.hasNoSetsOrSubscriptions()

	w.subscribe(nil, postsIn(list.URI)).setIs("ready", guestAccounts+1)
	_, err = w.subscribeAs(guest, list.URI) // That it is loaded already makes no difference.
	w.isRefused(err, http.StatusForbidden, "accounts")
}

func TestAGuestMayReplaceAListThatFillsItsQuota(t *testing.T) {
	w := newWorld(t)
	_, first, _ := w.listOf(w.net.NewAccounts(guestAccounts)...)
	_, second, _ := w.listOf(w.net.NewAccounts(guestAccounts)...)
	guest := w.startWithGuest()
	s, err := w.subscribeAs(guest, first.URI)
	w.must(err)
	_, err = guest.Subscription(s.show().ID).Update(w.ctx, requestForPostsIn(second.URI))
	w.must(err)
	if stats := s.setIs("ready", guestAccounts); stats.Set != second.URI || stats.Error != "" {
		t.Errorf("stats %+v", stats)
	}
}

func TestAGuestsListStopsGrowingUntilAMemberLeaves(t *testing.T) {
	w := newWorld(t)
	members, late := w.net.NewAccounts(guestAccounts), w.net.NewAccount("")
	owner, list, items := w.listOf(members...)
	s, err := w.subscribeAs(w.startWithGuest(), list.URI)
	w.must(err)
	owner.Write(simnet.ListItem(list, late.DID))
	s.setIsFull(guestAccounts)
	fullAt := time.Now()
	late.Write(note("no-room", "x"))
	members[1].Write(note("a", "x"))
	s.next("create a")

	owner.Write(items[0].Delete())
	if gap := s.next("member left", "member joined", "gap loading")[2].Gap; gap.From > string(event.Timestamp(fullAt)) {
		t.Errorf("the gap starts at %s, after the set was full", gap.From)
	}
	late.Write(note("b", "x"))
	s.next("create b")
	if stats := s.setIs("ready", guestAccounts); stats.Error != "" {
		t.Errorf("stats %+v", stats)
	}
}

func TestAGuestsListGrowsAgainWhenRoomIsMadeElsewhere(t *testing.T) {
	w := newWorld(t)
	owner, list, _ := w.listOf(w.net.NewAccount(""))
	_, otherList, _ := w.listOf(w.net.NewAccounts(guestAccounts - 1)...)
	guest := w.startWithGuest()
	s, err := w.subscribeAs(guest, list.URI)
	w.must(err)
	other, err := w.subscribeAs(guest, otherList.URI)
	w.must(err)
	owner.Write(simnet.ListItem(list, w.net.NewAccount("").DID))
	s.setIsFull(1)
	other.delete()
	s.next("member joined", "gap loading")
	if stats := s.setIs("ready", 2); stats.Error != "" {
		t.Errorf("stats %+v", stats)
	}
}

func TestAListThatIsFullForOneGuestIsWholeForAnother(t *testing.T) {
	w := newWorld(t)
	owner, list, _ := w.listOf(w.net.NewAccount(""))
	_, otherList, _ := w.listOf(w.net.NewAccounts(guestAccounts - 1)...)
	guest := w.startWithGuest()
	s, err := w.subscribeAs(guest, list.URI)
	w.must(err)
	_, err = w.subscribeAs(guest, otherList.URI)
	w.must(err)
	owner.Write(simnet.ListItem(list, w.net.NewAccount("").DID))
	s.setIsFull(1)
	second, err := w.subscribeAs(w.newGuest(), list.URI)
	w.must(err)
	second.setIs("ready", 2)
}
