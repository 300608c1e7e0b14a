// Package oauth learns which account a browser's user has, by atproto OAuth. It asks for identity only, and drops
// the tokens that it is given.
//
// [Client.Start] finds the account's authorization server, and pushes a request to it. The browser keeps the
// resulting [Pending] while the user approves, so any node of a cluster can call [Client.Finish]. A Pending is not
// signed, because nothing in it is trusted: Finish finds the authorization server again from the DID, and believes
// only that server's word that the user has that DID.
//
// indigo makes the two requests that need PKCE and DPoP. Its higher-level flow is not used, because that brings its
// own identity resolver, stores the tokens, and refuses a server that has a port.
package oauth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"

	indigo "github.com/bluesky-social/indigo/atproto/auth/oauth"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/guard"
)

// identityScope grants nothing but the account's DID.
const identityScope = "atproto"

// ErrUnavailable is wrapped by the error for a failure that may pass. Every error of this package is written for the user.
var ErrUnavailable = errors.New("try again shortly")

// A Client signs users in to one hookd.
type Client struct {
	public   *url.URL // nil for a loopback client
	resolver *identity.Resolver
	policy   guard.Policy
	http     *http.Client
}

// New returns a client whose every request obeys the policy.
func New(publicURL string, resolver *identity.Resolver, policy guard.Policy) *Client {
	// indigo warns the default logger of every refusal, even the routine one that hands out a DPoP nonce, and
	// quotes the stranger's answer. hookd's own log does not go through that logger.
	slog.SetLogLoggerLevel(slog.LevelError)
	guarded := policy.Client()
	guarded.Transport = transport{guarded.Transport}
	return &Client{public: clientURL(publicURL), resolver: resolver, policy: policy, http: guarded}
}

// Pending is what Finish needs to know of a Start. Only the browser that began the sign-in may have it.
type Pending struct {
	Origin   string `json:"origin"` // of the dashboard's page
	DID      string `json:"did"`
	Issuer   string `json:"issuer"`
	State    string `json:"state"`
	Verifier string `json:"verifier"` // PKCE's
	Key      string `json:"key"`      // DPoP's private key
	Nonce    string `json:"nonce"`    // DPoP's
}

// Start returns the URL at which the user approves, for a page at origin. The hint is the handle or DID to show there.
func (c *Client) Start(ctx context.Context, origin, did, hint string) (approveURL string, _ Pending, _ error) {
	app, err := c.app(origin)
	if err != nil {
		return "", Pending{}, err
	}
	server, err := c.authorizationServer(ctx, did)
	if err != nil {
		return "", Pending{}, err
	}
	approve, err := url.Parse(server.AuthorizationEndpoint)
	if err != nil || c.policy.CheckURL(server.AuthorizationEndpoint) != nil { // The browser will be sent there.
		return "", Pending{}, fmt.Errorf("the sign-in page of %s is not at a public https:// URL", server.Issuer)
	}
	request, err := app.SendAuthRequest(ctx, server, app.Config.Scopes, hint)
	if refused, ok := errors.AsType[*refusal](err); ok && strings.HasPrefix(refused.Code, "invalid_client") && c.IsPublic() {
		return "", Pending{}, fmt.Errorf("the account's server must be able to fetch %s, so check --public-url: %w", app.Config.ClientID, refused)
	} else if err != nil {
		return "", Pending{}, explain("the account's server did not begin the sign-in", err)
	}
	query := approve.Query()
	query.Set("client_id", app.Config.ClientID)
	query.Set("request_uri", request.RequestURI)
	approve.RawQuery = query.Encode()
	return approve.String(), Pending{
		Origin: origin, DID: did, Issuer: server.Issuer, State: request.State,
		Verifier: request.PKCEVerifier, Key: request.DPoPPrivateKeyMultibase, Nonce: request.DPoPAuthServerNonce,
	}, nil
}

// AnsweredBy reports whether a callback's query belongs to this sign-in.
func (p Pending) AnsweredBy(callback url.Values) bool {
	return p.State != "" && callback.Get("state") == p.State
}

// Finish returns nil only if the callback proves that the user has the account p.DID.
func (c *Client) Finish(ctx context.Context, p Pending, callback url.Values) error {
	switch {
	case !p.AnsweredBy(callback):
		return errors.New("this is not the sign-in that this browser began last; start again")
	case callback.Get("iss") != p.Issuer:
		return fmt.Errorf("the sign-in began at %s, but the answer is from %s", syntax.Quote(p.Issuer), syntax.Quote(callback.Get("iss")))
	case callback.Get("error") == "access_denied":
		return errors.New("the sign-in was not approved")
	case callback.Has("error") || callback.Get("code") == "":
		return fmt.Errorf("the account's server ended the sign-in, %s", describe(callback.Get("error"), callback.Get("error_description")))
	}
	app, err := c.app(p.Origin)
	if err != nil {
		return err
	}
	server, err := c.authorizationServer(ctx, p.DID)
	if err != nil {
		return err
	}
	if server.Issuer != p.Issuer {
		return fmt.Errorf("%s signs in at %s, not at %s; start again", p.DID, server.Issuer, syntax.Quote(p.Issuer))
	}
	token, err := app.SendInitialTokenRequest(ctx, callback.Get("code"), indigo.AuthRequestData{
		AuthServerTokenEndpoint: server.TokenEndpoint, PKCEVerifier: p.Verifier, DPoPPrivateKeyMultibase: p.Key, DPoPAuthServerNonce: p.Nonce,
	})
	switch {
	case err != nil:
		return explain("the account's server did not confirm the sign-in", err)
	case token.Subject != p.DID:
		return fmt.Errorf("you asked to sign in as %s, but approved as %s; start again with that account's handle", p.DID, syntax.Quote(token.Subject))
	case !slices.Contains(strings.Fields(token.Scope), identityScope):
		return fmt.Errorf("the account's server did not grant the scope %s, so it has not said who you are", identityScope)
	}
	return nil
}
