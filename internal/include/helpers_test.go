package include_test

import (
	"bytes"
	"encoding/base32"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/pds"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/match"
)

const (
	all      = include.Author | include.Links | include.Refs
	profiles = "app.bsky.actor.profile"
)

// A world is a cache in front of a simulated network. Its requests use no socket, so that time can be faked.
type world struct {
	*simnet.Network
	*include.Cache
	t        testing.TB
	resolver *identity.Resolver

	mu         sync.Mutex
	hosts      map[string]string // the PDS of each DID
	open, most map[string]int    // requests, by host
}

func inFakeTime(t *testing.T, o include.Options, test func(*testing.T, *world)) {
	network := newNetwork(t)
	synctest.Test(t, func(t *testing.T) { test(t, newWorld(t, network, o)) })
}

func newNetwork(t testing.TB) *simnet.Network {
	network, err := simnet.New(simnet.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(network.Close)
	return network
}

func newWorld(t testing.TB, network *simnet.Network, o include.Options) *world {
	w := &world{Network: network, t: t, hosts: map[string]string{}, open: map[string]int{}, most: map[string]int{}}
	client := &http.Client{Transport: w}
	w.resolver = identity.New(identity.Options{PLC: "https://plc.test", HandleResolver: "https://handles.test", Trusted: client, Guarded: client})
	o.Resolver, o.PDS = w.resolver, pds.NewClient(client)
	w.Cache = include.New(o)
	t.Cleanup(w.resolver.Close)
	t.Cleanup(w.Cache.Close)
	return w
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	w.mu.Lock()
	w.open[r.Host]++
	w.most[r.Host] = max(w.most[r.Host], w.open[r.Host])
	host := w.hosts[strings.TrimPrefix(r.URL.Path, "/")]
	w.mu.Unlock()
	recorder := httptest.NewRecorder()
	w.ServeHTTP(recorder, r)
	w.mu.Lock()
	w.open[r.Host]--
	w.mu.Unlock()
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	resp := recorder.Result()
	if host != "" {
		resp.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(recorder.Body.String(), w.URL, "https://"+host)))
	}
	return resp, nil
}

// account makes an account with a profile, and the handle name.test.
func (w *world) account(name, host string) *simnet.Account {
	a := w.NewAccount(name + ".test")
	a.Withhold(simnet.Put(profiles, "self", simnet.Record{"displayName": strings.ToUpper(name)}))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hosts[a.DID] = host
	return a
}

// posts returns a post by each of count new accounts, which take turns among the hosts.
func (w *world) posts(count int, hosts ...string) (events [][]byte) {
	for i := range count {
		a := w.account(fmt.Sprint("user", len(w.hosts)), hosts[i%len(hosts)])
		events = append(events, eventOf(simnet.Written{DID: a.DID, Collection: simnet.Posts, RKey: "1", Block: []byte{0xa0}}))
	}
	return events
}

// hang keeps the hosts whose names begin with "hangs" from ever answering.
func (w *world) hang() {
	w.PDS.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasPrefix(r.Host, "hangs") {
			<-r.Context().Done()
		}
		return r.Context().Err() != nil
	})
}

func eventOf(w simnet.Written) []byte {
	e := event.Event{Event: match.Event{
		Kind: event.KindCommit, Operation: event.Create, DID: []byte(w.DID), Collection: []byte(w.Collection), RKey: []byte(w.RKey),
		Rev: []byte(w.Rev), CID: dagcbor.Sum(w.Block), Record: w.Block, Time: event.Timestamp(time.Now()), Live: true, Proof: event.ProofComplete,
	}}
	return e.JSON(nil)
}

func blob(mimeType string, n byte) (simnet.Record, string) {
	cid := simnet.CID{0x01, 0x55, 0x12, 0x20, n}
	return simnet.Record{"$type": "blob", "ref": cid, "mimeType": mimeType, "size": 1000}, cid.String()
}

type author struct{ Handle, DisplayName, Avatar string }

type eventContext struct {
	Author *author
	Links  struct {
		Web, Profile string
		Blobs        []struct{ CID, MimeType, URL string }
	}
	Refs map[string]*struct {
		CID    string
		Record struct{ Text string }
		Author author
	}
	Accounts map[string]author
	Missing  []string
}

func (w *world) add(owner string, parts include.Parts, events ...[]byte) []eventContext {
	w.t.Helper()
	added := w.Add(w.t.Context(), owner, parts, events, math.MaxInt, nil)
	contexts := make([]eventContext, len(events))
	for i, original := range events {
		var e struct{ Context eventContext }
		if err := json.Unmarshal(added[i], &e); err != nil || !bytes.HasPrefix(added[i], original[:len(original)-1]) {
			w.t.Fatalf("%s became %s: %v", original, added[i], err)
		}
		contexts[i] = e.Context
	}
	return contexts
}

func (w *world) contextOf(written simnet.Written) eventContext {
	w.t.Helper()
	return w.add("owner", all, eventOf(written))[0]
}

func countComplete(contexts []eventContext) (complete int) {
	for _, c := range contexts {
		if c.Missing == nil && c.Author != nil && c.Author.DisplayName != "" {
			complete++
		}
	}
	return complete
}

func didOf(eventJSON []byte) string {
	var e struct{ DID string }
	_ = json.Unmarshal(eventJSON, &e)
	return e.DID
}

// base32Of makes the end of a did:plc from a number.
func base32Of(n int) string {
	return strings.ToLower(base32.StdEncoding.EncodeToString(fmt.Appendf(nil, "%015d", n)))
}
