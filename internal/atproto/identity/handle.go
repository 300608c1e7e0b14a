package identity

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

const (
	maxHandleAge  = 10 * time.Minute
	dnsTimeout    = 2 * time.Second
	verifyTimeout = 5 * time.Second
)

var errSeveralDIDs = errors.New("its TXT records name more than one DID")

// A verifiedHandle is valid only while id is the cached identity, so a new document invalidates it.
type verifiedHandle struct {
	id    *Identity
	until time.Time
}

// Account returns the DID for what a person typed. A DID is only tidied. A handle must lead to a
// DID whose document claims it, and the error says which of those steps failed.
func (r *Resolver) Account(ctx context.Context, typed string) (did string, err error) {
	handle, err := syntax.Account(typed)
	if err != nil || syntax.IsDID(handle) {
		return handle, err
	}
	if id := r.ownerOf(handle); id != nil {
		return id.DID, nil
	}
	began := time.Now()
	if did, err = r.resolveHandle(ctx, handle); err != nil {
		return "", fmt.Errorf("the handle %s does not resolve: %w", handle, err)
	}
	id, err := r.Resolve(ctx, did, true)
	if err == nil && id.Handle != handle {
		id, err = r.resolve(ctx, did, priorityUrgent, began) // the cached document may predate the handle
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("the handle %s resolves, but its DID document could not be fetched: %w", handle, err)
	case id.Handle == "":
		return "", fmt.Errorf("the handle %s resolves to %s, but that DID document claims no handle", handle, did)
	case id.Handle != handle:
		return "", fmt.Errorf("the handle %s resolves to %s, but that DID document claims %s", handle, did, id.Handle)
	}
	r.rememberHandle(id)
	return did, nil
}

// VerifiedHandle returns the handle that id claims if it leads back to id, and otherwise
// "handle.invalid". It takes a few seconds at most.
func (r *Resolver) VerifiedHandle(ctx context.Context, id *Identity) string {
	if id == nil || id.Handle == "" {
		return syntax.InvalidHandle
	}
	if r.ownerOf(id.Handle) == id {
		return id.Handle
	}
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	if did, err := r.resolveHandle(ctx, id.Handle); err != nil || did != id.DID {
		return syntax.InvalidHandle
	}
	r.rememberHandle(id)
	return id.Handle
}

func (r *Resolver) ownerOf(handle string) *Identity {
	r.mu.Lock()
	defer r.mu.Unlock()
	verified, ok := r.handles.Get(handle)
	if !ok || !time.Now().Before(verified.until) {
		return nil
	}
	if cached, ok := r.recent.Get(verified.id.DID); !ok || cached.id != verified.id {
		return nil
	}
	return verified.id
}

func (r *Resolver) rememberHandle(id *Identity) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handles.Add(id.Handle, verifiedHandle{id, time.Now().Add(maxHandleAge)})
}

// resolveHandle returns the DID that a handle names. The caller must check that the DID's document claims the handle.
func (r *Resolver) resolveHandle(ctx context.Context, handle string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	switch {
	case handle == syntax.InvalidHandle:
		return "", errors.New("it stands for an account with no valid handle, so use the DID")
	case r.handleResolver != "":
		return r.askResolver(ctx, handle)
	case isReserved(handle):
		return "", errors.New("its ending is reserved, so it is looked up only through --handle-resolver")
	}
	did, dnsErr := r.askDNS(ctx, handle)
	if dnsErr == nil || errors.Is(dnsErr, errSeveralDIDs) {
		return did, dnsErr
	}
	did, webErr := r.askWebsite(ctx, handle)
	if webErr != nil {
		return "", fmt.Errorf("by DNS, %w; by HTTPS at /.well-known/atproto-did, %w", dnsErr, webErr)
	}
	return did, nil
}

func (r *Resolver) askDNS(ctx context.Context, handle string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, dnsTimeout)
	defer cancel()
	name := "_atproto." + handle
	records, err := r.lookupTXT(ctx, name+".") // the dot keeps the machine's search domains out of it
	if failed, ok := errors.AsType[*net.DNSError](err); err != nil && (!ok || !failed.IsNotFound) {
		// The resolver's own message gives its address, which is not for users to see.
		return "", fmt.Errorf("the query for %s failed or timed out", name)
	}
	var dids []string
	for _, record := range records {
		if did, ok := strings.CutPrefix(strings.TrimSpace(record), "did="); ok && syntax.IsDID(did) && !slices.Contains(dids, did) {
			dids = append(dids, did)
		}
	}
	switch len(dids) {
	case 0:
		return "", fmt.Errorf("%s has no TXT record of the form did=DID", name)
	case 1:
		return dids[0], nil
	}
	return "", errSeveralDIDs
}

func (r *Resolver) askWebsite(ctx context.Context, handle string) (string, error) {
	body, err := get(ctx, r.guarded, "https://"+handle+"/.well-known/atproto-did")
	if err != nil {
		return "", err
	}
	did := strings.TrimSpace(string(body))
	if !syntax.IsDID(did) {
		return "", errors.New("the answer is not a DID")
	}
	return did, nil
}

func (r *Resolver) askResolver(ctx context.Context, handle string) (string, error) {
	body, err := get(ctx, r.trusted, r.handleResolver+"/xrpc/com.atproto.identity.resolveHandle?handle="+url.QueryEscape(handle))
	if refused, ok := errors.AsType[*statusError](err); ok && refused.status/100 == 4 && refused.retryAfter == 0 {
		return "", fmt.Errorf("at the handle resolver: %w", err)
	} else if err != nil {
		return "", fmt.Errorf("%w at the handle resolver: %w", ErrOutage, err)
	}
	var answer struct {
		DID string `json:"did"`
	}
	if json.Unmarshal(body, &answer) != nil || !syntax.IsDID(answer.DID) {
		return "", errors.New("the handle resolver's answer has no DID")
	}
	return answer.DID, nil
}
