package include

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/pds"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/verify"
)

const (
	maxRecordBytes = 64 << 10 // of a ref's record, as JSON
	maxNameBytes   = 640      // as the profile's lexicon says

	// A handle can stop leading to its account with no event.
	maxHandleAge = 10 * time.Minute
	// maxUnprovedAge is for answers that a passing fault can cause: an invalid handle, or an account that is not there.
	maxUnprovedAge = time.Minute
)

// host names whom the look-up's next step asks. The caller holds Cache.mu.
func (l *lookup) host() string {
	id := l.work.id
	switch {
	case id == nil && strings.HasPrefix(l.did, "did:plc:"):
		return "directory"
	case id == nil:
		return "DIDs of " + domain(l.did)
	case l.kind == kindPDS:
		return "nobody"
	case l.kind == kindHandle:
		return "handles of " + domain(id.Handle)
	}
	base, err := url.Parse(id.PDS)
	if err != nil {
		return "nobody"
	}
	return strings.ToLower(base.Host)
}

// domain returns the last two labels of a name, because one server usually answers for all the names below them.
func domain(name string) string {
	return name[strings.LastIndexByte(name[:max(strings.LastIndexByte(name, '.'), 0)], '.')+1:]
}

// step resolves the DID if id is nil, and otherwise finds the result.
func (c *Cache) step(ctx context.Context, l *lookup, id *identity.Identity) (*identity.Identity, *result, error) {
	if id == nil {
		id, err := c.resolver.ResolveInBackground(ctx, l.did, time.Time{})
		return id, nil, err
	}
	var value string
	var err error
	age := c.maxAge
	switch l.kind {
	case kindPDS:
		if value = id.PDS; value == "" {
			err = errors.New("the DID document names no PDS")
		}
	case kindHandle:
		handle := c.resolver.VerifiedHandle(ctx, id)
		value, age = string(dagcbor.AppendString(nil, handle)), min(age, maxHandleAge)
		if handle == syntax.InvalidHandle {
			err, age = ctx.Err(), min(age, maxUnprovedAge)
		}
	case kindProfile:
		value, err = c.profile(ctx, id)
	case kindRecord:
		value, err = c.ref(ctx, id, l.path)
	}
	// No proof can show that an account is deleted or suspended. That is for its PDS to say.
	if absent, ok := errors.AsType[pds.AbsentError](err); ok && absent.Status != "" {
		err, age = nil, min(age, maxUnprovedAge)
	}
	return id, &result{value: value, expires: time.Now().Add(age)}, err
}

func (c *Cache) profile(ctx context.Context, id *identity.Identity) (string, error) {
	cid, record, err := c.provedRecord(ctx, id, profileCollection+"/"+profileKey)
	if cid == nil {
		return "", err
	}
	var members []byte
	profile := gjson.ParseBytes(record)
	if name := profile.Get("displayName").Str; name != "" {
		name = strings.ToValidUTF8(name[:min(len(name), maxNameBytes)], "")
		members = dagcbor.AppendString(append(members, `,"displayName":`...), name)
	}
	if avatar, ok := blobOf(profile.Get("avatar")); ok {
		members = dagcbor.AppendString(append(members, `,"avatar":`...), blobURL(id.PDS, id.DID, avatar.cid))
	}
	return string(members), nil
}

func (c *Cache) ref(ctx context.Context, id *identity.Identity, path string) (string, error) {
	cid, record, err := c.provedRecord(ctx, id, path)
	if cid == nil {
		return "", err
	}
	if len(record) > maxRecordBytes {
		return "", errors.New("the record is too large")
	}
	return `"cid":"` + string(dagcbor.AppendCID(nil, cid)) + `","record":` + string(record), nil
}

// provedRecord returns a record as JSON. The CID is nil after an error, and if there is proved to be no record.
func (c *Cache) provedRecord(ctx context.Context, id *identity.Identity, path string) (cid, record []byte, err error) {
	asked := time.Now()
	collection, rkey, _ := strings.Cut(path, "/")
	proof, err := c.pds.GetRecord(ctx, id, collection, rkey)
	if err != nil {
		return nil, nil, err
	}
	cid, block, err := verify.Record(proof, id.DID, path, id.Key, time.Now())
	if errors.Is(err, verify.ErrSignature) { // The key may have changed without notice.
		if id, err = c.resolver.ResolveInBackground(ctx, id.DID, asked); err == nil {
			cid, block, err = verify.Record(proof, id.DID, path, id.Key, time.Now())
		}
	}
	if err != nil || cid == nil {
		return nil, nil, err
	}
	if record, err = dagcbor.AppendJSON(nil, block); err != nil {
		return nil, nil, err
	}
	return cid, record, nil
}
