package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

var keepAs = flag.String("keep-database", "", "save the database that this version writes under this `name` in testdata")

// keptAccounts are the same in every world, since the seed decides DIDs and keys.
type keptAccounts struct{ bot, fan, slow, author *simnet.Account }

func (w *world) keptAccounts() keptAccounts {
	w.config.Retention, w.config.AdminToken = 200*365*24*time.Hour, "the admin token of the kept databases"
	return keptAccounts{w.net.NewAccount("bot.test"), w.net.NewAccount(""), w.net.NewAccount(""), w.net.NewAccount("author.test")}
}

const newestFormat = 3

const keptSecret = "whsec_YSBzZWNyZXQgZm9yIHRoZSBrZXB0IGRhdGFiYXNlcw=="

func TestEveryKeptDatabaseOpensWhole(t *testing.T) {
	for format := 1; format <= newestFormat; format++ {
		name := fmt.Sprintf("format-%d.db", format)
		t.Run(name, func(t *testing.T) { checkDatabase(newWorld(t), filepath.Join("testdata", name), format) })
	}
}

func TestABackupOfThisVersionOpensWhole(t *testing.T) {
	w := newWorld(t)
	dir := t.TempDir()
	path := filepath.Join(dir, "hookd.db")
	w.must(os.WriteFile(path, writeDatabase(w), 0o600))
	_, _, err := state.Compact(dir)
	if w.must(err); *keepAs != "" {
		compacted, err := os.ReadFile(path)
		w.must(err)
		w.must(os.WriteFile(filepath.Join("testdata", *keepAs), compacted, 0o644))
	}
	checkDatabase(singleWorld(t), path, newestFormat) // A cluster's backup is a single hookd's file too.
}

// writeDatabase leaves one of everything in the store. All subscriptions end paused, as their receivers will be gone.
func writeDatabase(w *world) []byte {
	c := w.keptAccounts()
	w.start()
	w.fetch(http.MethodPost, w.server.URL()+"/v1/keys", []byte(`{"name": "deploy"}`))
	bot := w.subscribe(nil, match.Filter{Subjects: []string{c.bot.DID}})
	call[wire.Ref](w, http.MethodPatch, bot.path, &wire.SubscriptionRequest{
		Name: new("bot"), Secret: new(keptSecret), Headers: map[string]*string{"X-Api-Key": new("hush")},
	})
	w.must(bot.SetSecret(keptSecret))
	bot.Answer(func(hook *simnet.Webhook) (a simnet.Answer) {
		if hook.Events[0].Commit.RKey == "dead" {
			a.Status = http.StatusRequestEntityTooLarge
		}
		return a
	})
	purged := w.subscribe(nil, match.Filter{Subjects: []string{c.bot.DID}})
	call[wire.Ref](w, http.MethodPatch, purged.path, &wire.SubscriptionRequest{Name: new("purged"), Secret: new(keptSecret)})
	purged.act("pause")
	follow := func(a *simnet.Account, rkey string) {
		a.Write(simnet.Put(simnet.Follows, rkey, simnet.Record{"subject": c.bot.DID}))
	}
	follow(c.fan, "delivered")
	bot.next("create delivered")
	follow(c.fan, "dead")
	w.eventually("there is a dead letter", func() bool { return bot.show().Stats.Dead == 1 })
	bot.act("pause")
	follow(c.fan, "queued")
	w.eventually("three events are queued", func() bool { return purged.show().Stats.Queued == 3 })
	purged.act("purge")

	c.bot.Write(simnet.Put(simnet.Follows, "fan", simnet.Record{"subject": c.fan.DID}))
	w.changeSet(http.MethodPut, "kept", wire.PutSetRequest{Members: []string{c.fan.DID}})
	members := w.subscribe(nil, postsIn("follows:"+c.bot.DID), postsIn("set:kept"))
	call[wire.Ref](w, http.MethodPatch, members.path, &wire.SubscriptionRequest{
		Name: new("members"), Secret: new(keptSecret), Include: []string{"links"}, Delivery: &wire.DeliveryRequest{Concurrency: new(2)},
	})
	members.act("pause")

	w.net.PDS.Fail(c.author.DID, http.StatusServiceUnavailable)
	app := w.subscribe(fromRepos, from(c.author))
	call[wire.Ref](w, http.MethodPatch, app.path, &wire.SubscriptionRequest{Name: new("app"), Secret: new(keptSecret)})
	app.act("pause")
	c.author.Write(note("held", "x"))
	c.author.Deactivate()
	w.eventually("events are held", func() bool { return w.heldEvents() > 0 })

	w.net.PLC.Fail(simnet.All, http.StatusServiceUnavailable)
	c.author.EmitIdentity() // so that this world's PDS is not remembered
	follow(c.slow, "waiting")
	w.eventually("two events wait", func() bool { return w.parts().status().Waiting == 2 })
	return w.fetch(http.MethodGet, w.server.URL()+"/v1/backup", nil)
}

// install makes a file the database of the world's hookd.
func (w *world) install(path string) {
	installed := filepath.Join(w.config.Data, "hookd.db")
	file, err := os.ReadFile(path)
	w.must(errors.Join(err, os.WriteFile(installed, file, 0o600)))
	if w.config.NATS == "" {
		return
	}
	_, err = Migrate(w.ctx, w.config)
	w.must(err)
	if after, err := os.ReadFile(installed); err != nil || !bytes.Equal(after, file) {
		w.Errorf("the migration changed the file: %v", err)
	}
}

// checkDatabase checks what writeDatabase left in a file, or if path is empty in the world's cluster.
func checkDatabase(w *world, path string, format int) {
	c := w.keptAccounts()
	c.author.Commit(note("history", "x"), note("held", "x"))
	c.fan.Commit(simnet.Put(simnet.Follows, "delivered", simnet.Record{"subject": c.bot.DID}))
	c.bot.Write(simnet.Put(simnet.Follows, "fan", simnet.Record{"subject": c.fan.DID}))
	if path != "" {
		w.install(path)
	}
	w.start()
	w.eventually("nothing waits", func() bool { return w.parts().status().Waiting == 0 })

	if keys := call[wire.KeyList](w, http.MethodGet, "/v1/keys", nil).Keys; len(keys) != 1 || keys[0].Name != "deploy" {
		w.Errorf("keys %+v", keys)
	}
	attempts := call[wire.AttemptList](w, http.MethodGet, "/v1/subscriptions/bot/attempts", nil).Attempts
	if len(attempts) != 2 || attempts[0].Status != http.StatusRequestEntityTooLarge || !attempts[1].OK {
		w.Errorf("attempts %+v", attempts)
	}
	reconnect := func(name string) *subscriber {
		r := w.newReceiver()
		w.must(r.SetSecret(keptSecret))
		s := &subscriber{Receiver: r, w: w, path: "/v1/subscriptions/" + name}
		if shown := call[wire.Subscription](w, http.MethodPatch, s.path, &wire.SubscriptionRequest{URL: &r.URL}); shown.State != wire.Paused {
			w.Errorf("%s is %s", name, shown.State)
		}
		s.act("resume")
		return s
	}

	// The gaps show that the old relay's cursor was read.
	bot := reconnect("bot")
	bot.next("create queued", "gap upstream", "create waiting")
	bot.act("dead-letters/redrive")
	bot.next("create dead")
	c.fan.Write(simnet.Delete(simnet.Follows, "delivered"))
	if matched := bot.next("delete delivered")[0].Commit.Matched; !slices.Equal(matched, []string{c.bot.DID}) {
		w.Errorf("the unfollow matched %v", matched)
	}
	var oldest simnet.Event
	events := call[wire.EventList](w, http.MethodGet, bot.path+"/events", nil).Events
	if w.must(json.Unmarshal(events[len(events)-1], &oldest)); brief(oldest) != "create delivered" || bot.Webhooks()[0].Header.Get("X-Api-Key") != "hush" {
		w.Errorf("the oldest event is %+v, and the headers %v", oldest, bot.Webhooks()[0].Header)
	}
	reconnect("app").next("gap upstream", "past create held", "past create history", "account deactivated", "identity author.test")
	if format >= 2 {
		checkKeptSets(w, reconnect("members"), c.fan)
	}
	if format >= 3 {
		reconnect("purged").next("gap purged", "gap upstream", "create waiting", "delete delivered")
	}
}

func checkKeptSets(w *world, s *subscriber, member *simnet.Account) {
	shown := s.show()
	if sets := shown.Stats.Sets; len(sets) != 2 || sets[0].Members != 1 || sets[1].Members != 1 || shown.Delivery.Concurrency != 2 || len(shown.Include) != 1 {
		w.Errorf("the subscription is %+v", shown)
	}
	post := member.Write(simnet.Post("x"))
	_, err := s.Wait(w.ctx, func(events []simnet.Event) bool { return simnet.Fold(events)[post.URI] != "" })
	w.must(err)
}
