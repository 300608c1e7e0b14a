package identity

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/verify"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	directory = "https://plc.test"
	alice     = "did:plc:alice"
	bob       = "did:plc:bob"

	oldKey = "zQ3shXjHeiBuRCKmM36cuYnm7YEMzhGnCmCyW92sRJ9pribSF"
	newKey = "zDnaembgSGUhZULN2Caob4HLJPaxBh92N7rtH21TErzqf8HQo"
)

func documentOf(did, key, handle string) string {
	return fmt.Sprintf(`{"id": %q, "alsoKnownAs": ["at://%s"],
		"verificationMethod": [{"id": "#atproto", "type": "Multikey", "publicKeyMultibase": %q}]}`, did, handle, key)
}

func hasKey(id *Identity, multibase string) bool {
	key, err := verify.ParseKey("Multikey", multibase)
	return err == nil && id != nil && id.Key != nil && *id.Key == *key
}

// A reply is what one URL serves. The zero status is 200.
type reply struct {
	status int
	body   string
	header http.Header
	delay  time.Duration
	err    error
}

// A world is a Resolver with the web, DNS and disk around it, all in memory so that time can be faked.
type world struct {
	*Resolver
	t       *testing.T
	options Options
	disk    memoryCache

	mu       sync.Mutex
	replies  map[string]reply
	txt      map[string][]string
	requests []string // URLs and DNS names
}

func inWorld(t *testing.T, o Options, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, disk: memoryCache{}, replies: map[string]reply{}, txt: map[string][]string{}}
		client := &http.Client{Transport: w}
		o.PLC, o.Trusted, o.Guarded, o.LookupTXT, o.Cache = directory+"/", client, client, w.answerTXT, w.disk
		w.options, w.Resolver = o, New(o)
		defer func() { w.Close() }()
		w.publish(alice, oldKey, "alice.example.com")
		w.publish(bob, oldKey, "bob.example.com")
		test(w)
	})
}

func (w *world) restart() {
	w.Close()
	w.Resolver = New(w.options)
}

func (w *world) serve(url string, r reply) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.replies[url] = r
}

func (w *world) serveDID(did string, r reply) { w.serve(directory+"/"+did, r) }

func (w *world) publish(did, key, handle string) {
	w.serveDID(did, reply{body: documentOf(did, key, handle)})
}

func (w *world) RoundTrip(req *http.Request) (*http.Response, error) {
	w.mu.Lock()
	w.requests = append(w.requests, req.URL.String())
	r, ok := w.replies[req.URL.String()]
	w.mu.Unlock()
	if !ok {
		r.status = http.StatusNotFound
	}
	select {
	case <-time.After(r.delay):
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
	if r.err != nil {
		return nil, r.err
	}
	answer := httptest.NewRecorder()
	answer.Code, answer.HeaderMap = max(r.status, http.StatusOK), r.header //nolint:staticcheck // the recorder only builds the answer
	answer.Body.WriteString(r.body)
	return answer.Result(), nil
}

func (w *world) answerTXT(ctx context.Context, name string) ([]string, error) {
	w.mu.Lock()
	w.requests = append(w.requests, name)
	records, ok := w.txt[name]
	w.mu.Unlock()
	if ok && records == nil { // a server that never answers
		<-ctx.Done()
		return nil, &net.DNSError{Err: "timeout", Server: "10.0.0.2:53", IsTimeout: true}
	}
	if !ok {
		return nil, &net.DNSError{Err: "no such host", IsNotFound: true}
	}
	return records, nil
}

func (w *world) asked() []string {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.requests)
}

func (w *world) wantRequests(count int) {
	w.t.Helper()
	if got := w.asked(); len(got) != count {
		w.t.Fatalf("made %d requests, want %d: %q", len(got), count, got)
	}
}

func (w *world) wantKey(did, key string) *Identity {
	w.t.Helper()
	id, err := w.Resolve(w.t.Context(), did, false)
	if err != nil || !hasKey(id, key) {
		w.t.Fatalf("resolved %s to %+v, %v; want the key %s", did, id, err, key)
	}
	return id
}

func (w *world) wantUnknown(did string) {
	w.t.Helper()
	if id, err := w.Cached(did); id != nil || err != nil {
		w.t.Fatalf("Cached(%s) = %+v, %v; want nothing", did, id, err)
	}
}

// memoryCache relies on the resolver's lock.
type memoryCache map[string][]byte

func (c memoryCache) Get(did string) []byte    { return c[did] }
func (c memoryCache) Put(did string, v []byte) { c[did] = v }
func (c memoryCache) Delete(did string)        { delete(c, did) }

func newNetwork(t *testing.T) *simnet.Network {
	t.Helper()
	network, err := simnet.New(simnet.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(network.Close)
	return network
}
