package simnet

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"time"
)

// Account is an identity and its repository.
type Account struct {
	DID string

	network *Network

	mu      sync.Mutex // It is held while publishing, which keeps the account's events in order.
	handle  string
	status  string // empty while active
	rev     string
	root    *node
	labeler *Labeler
	key     key
	legacy  bool
	pds     string // empty for the network's own
}

// AccountOption changes a new account.
type AccountOption func(*Account)

// WithCurve chooses the account's kind of key. The default is K256.
func WithCurve(c Curve) AccountOption { return func(a *Account) { a.key.curve = c } }

// WithLegacyKey publishes the account's keys uncompressed, under the 2019 method types.
func WithLegacyKey() AccountOption { return func(a *Account) { a.legacy = true } }

// NewAccount adds an account without any event. The handle may be empty.
// The nth account of a seed always has the same DID and key.
func (n *Network) NewAccount(handle string, options ...AccountOption) *Account {
	n.mu.Lock()
	defer n.mu.Unlock()
	seed := sha256.Sum256(fmt.Appendf(nil, "%d %d", n.options.Seed, len(n.accounts)))
	a := &Account{
		DID: "did:plc:" + lowerB32.EncodeToString(seed[:15]), network: n, handle: handle,
		rev: n.clock.next(), root: n.base, key: key{secret: seed}.derive("atproto", K256),
	}
	for _, option := range options {
		option(a)
	}
	n.accounts[a.DID] = a
	if handle != "" {
		n.handles[strings.ToLower(handle)] = a
	}
	if j := n.jetstream.Load(); j != nil {
		j.addRepo(a, rowCreate)
	}
	return a
}

// NewAccounts adds count accounts that have no handle.
func (n *Network) NewAccounts(count int, options ...AccountOption) []*Account {
	accounts := make([]*Account, count)
	for i := range accounts {
		accounts[i] = n.NewAccount("", options...)
	}
	return accounts
}

// Handle is the handle that the DID document claims.
func (a *Account) Handle() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.handle
}

// Rev is the repository's current revision.
func (a *Account) Rev() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.rev
}

// Active is false while the account is deactivated or deleted.
func (a *Account) Active() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.status == ""
}

// PublicKey is the #atproto key, as the DID document gives it.
func (a *Account) PublicKey() (methodType, multibase string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.key.public(a.legacy)
}

// Records lists what the repository holds now, in key order, each as a create.
func (a *Account) Records() []Written {
	a.mu.Lock()
	root := a.root
	a.mu.Unlock()
	var records []Written
	root.walk(nil, func(l *leaf) { records = append(records, a.written("create", l)) })
	return records
}

// RotateKey replaces the signing key and emits no event. EmitIdentity announces the change.
func (a *Account) RotateKey(c Curve) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.key = a.key.derive("rotated", c)
}

// SetHandle moves the account to a handle and emits #identity. An account that had the handle
// keeps claiming it, but it no longer resolves there.
func (a *Account) SetHandle(handle string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	n := a.network
	n.mu.Lock()
	if old := strings.ToLower(a.handle); n.handles[old] == a {
		delete(n.handles, old)
	}
	n.handles[strings.ToLower(handle)] = a
	n.mu.Unlock()
	a.handle = handle
	a.emitIdentityLocked()
}

// SetPDS makes the account's document name another server as its PDS, without any event.
func (a *Account) SetPDS(url string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pds = url
}

// EmitIdentity emits #identity, without a handle, as most are.
func (a *Account) EmitIdentity() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.emitIdentityLocked()
}

// Deactivate emits #account, and makes the PDS refuse the repository.
func (a *Account) Deactivate() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.setStatusLocked("deactivated")
}

// Delete empties the repository and emits #account. The DID still resolves.
func (a *Account) Delete() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.replaceLocked(nil)
	a.setStatusLocked("deleted")
}

// Activate brings back a deactivated or deleted account, with #account, #identity and #sync.
func (a *Account) Activate() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.setStatusLocked("")
	a.emitIdentityLocked()
	a.emitSyncLocked()
}

// Reset replaces the repository by one that holds only what ops write, and emits #sync.
func (a *Account) Reset(ops ...Op) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.replaceLocked(ops)
	a.emitSyncLocked()
}

// EmitSync emits #sync for the repository as it stands.
func (a *Account) EmitSync() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.emitSyncLocked()
}

func (a *Account) setStatusLocked(status string) {
	a.status = status
	body := object{"did": a.DID, "active": status == ""}
	if status != "" {
		body["status"] = status
	}
	a.emitMarkerLocked(Frame{"#account", body})
}

func (a *Account) emitIdentityLocked() {
	a.emitMarkerLocked(Frame{"#identity", object{"did": a.DID}})
}

func (a *Account) emitSyncLocked() {
	blocks, _ := commitCAR(a.headLocked(), nil)
	a.emitMarkerLocked(Frame{"#sync", object{"did": a.DID, "rev": a.rev, "blocks": blocks}})
}

func (a *Account) emitMarkerLocked(f Frame) {
	f.Body["time"] = datetime(time.Now())
	f.Body["seq"] = a.network.Relay.Publish(f)
	if j := a.network.jetstream.Load(); j != nil {
		j.addMarker(a, f)
	}
}
