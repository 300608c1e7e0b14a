package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/verify"
)

// A caller is whoever a credential stands for.
type caller struct {
	owner string // a DID, or subscription.Admin
	guest bool
	byKey bool // or by a session
}

func (c caller) admin() bool { return c.owner == subscription.Admin }

// authenticate also counts the call against the caller's rate limit. If lxm is empty, it accepts no JWT.
func (s *server) authenticate(r *http.Request, lxm string) (caller, error) {
	credential := bearerCredential(r)
	hash := sha256.Sum256([]byte(credential)) // Comparing hashes keeps the token's length out of the timing.
	switch {
	case credential == "":
		return caller{}, unauthorized(`send the header "Authorization: Bearer ..." with an API key, the admin token, or a service-auth JWT for the audience %s`, s.ServiceDID)
	case subtle.ConstantTimeCompare(hash[:], s.adminHash[:]) == 1:
		return caller{owner: subscription.Admin}, nil
	case strings.HasPrefix(credential, keyPrefix):
		return s.authenticateKey(credential)
	case strings.HasPrefix(credential, sessionPrefix):
		return s.authenticateSession(credential)
	case strings.Count(credential, ".") != 2:
		return caller{}, unauthorized("the credential is not the admin token, an API key (hk_...) or a service-auth JWT")
	case lxm == "":
		return caller{}, errAdminOnly
	}
	return s.authenticateJWT(r, credential, lxm)
}

// bearerCredential returns "" if the request has none.
func bearerCredential(r *http.Request) string {
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(credential)
}

func (s *server) authenticateKey(key string) (caller, error) {
	owner, err := s.keyOwner(key)
	if err != nil {
		return caller{}, err
	}
	if owner == "" {
		return caller{}, unauthorized("this API key is unknown or was revoked; make another with `hookd login` or POST /v1/keys")
	}
	who := caller{owner: owner, byKey: true}
	if who.admin() {
		return who, nil
	}
	if who.guest, err = s.allowed.admit(owner); err != nil {
		return caller{}, err
	}
	return who, s.countCall(who)
}

func (s *server) authenticateJWT(r *http.Request, jwt, lxm string) (caller, error) {
	token, err := verify.ParseToken(jwt, s.ServiceDID, lxm, time.Now())
	if err != nil {
		return caller{}, unauthorized("%v", err)
	}
	who := caller{owner: token.Issuer}
	if who.guest, err = s.allowed.admit(token.Issuer); err != nil {
		return caller{}, err
	}
	// The signature is checked first, so that a forger cannot use up the issuer's rate limit or a jti.
	if err := s.checkSignature(r, token); err != nil {
		return caller{}, err
	}
	return who, s.useToken(who, token)
}

func (s *server) countCall(who caller) error {
	if who.guest {
		return s.guestCalls.take(who.owner, 1)
	}
	return s.memberCalls.take(who.owner, 1)
}

// checkSignature counts each look-up against the limit of the client's address. A valid token is
// refunded, so the many users behind one PDS do not use it up.
func (s *server) checkSignature(r *http.Request, token *verify.Token) error {
	id, err := s.Resolver.Cached(token.Issuer)
	if err == nil && signedBy(token, id) {
		return nil
	}
	address := s.clientAddress(r)
	if err := s.failedLogins.take(address, 1); err != nil {
		return err
	}
	if id != nil { // The key may have been rotated without notice.
		id, err = s.Resolver.RefreshIfDue(r.Context(), token.Issuer)
	} else if err == nil {
		id, err = s.Resolver.Resolve(r.Context(), token.Issuer, true)
	}
	switch {
	case errors.Is(err, identity.ErrNotFound):
		return unauthorized("the token's issuer %s does not exist", token.Issuer)
	case err != nil:
		return unavailable("hookd cannot fetch the DID document of %s just now: %v", token.Issuer, err)
	case !signedBy(token, id):
		return unauthorized("the token's signature is not by the #atproto key of %s; get one from its PDS with com.atproto.server.getServiceAuth", token.Issuer)
	}
	s.failedLogins.refund(address)
	return nil
}

func signedBy(token *verify.Token, id *identity.Identity) bool {
	return id != nil && id.Key != nil && token.Verify(id.Key) == nil
}

// useToken records the token's jti durably. A replayed token does not count against its issuer's rate limit,
// and a token that the rate limit refused can be sent again.
func (s *server) useToken(who caller, token *verify.Token) error {
	used, err := s.DB.TokenUsed(token.Issuer, token.ID)
	if err != nil {
		return err
	}
	if used {
		return errTokenUsed
	}
	if err := s.countCall(who); err != nil {
		return err
	}
	used, err = s.DB.UseToken(token.Issuer, token.ID)
	if used {
		return errTokenUsed
	}
	return err
}

var (
	errTokenUsed = unauthorized("this token's jti was already used; get a new token for each call, or trade one for an API key at POST /v1/keys")
	errAdminOnly = forbidden("only the admin may do this")
)

// clientAddress counts an IPv6 /64 as one address, since a single client has all of it.
func (s *server) clientAddress(r *http.Request) string {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr) // Clients with no IP address share one allowance.
	addr := remote.Addr()
	if fly, err := netip.ParseAddr(r.Header.Get("Fly-Client-IP")); err == nil && s.TrustFlyClientIP {
		addr = fly
	}
	if addr = addr.Unmap(); addr.Is6() {
		return netip.PrefixFrom(addr, 64).Masked().String()
	}
	return addr.String()
}
