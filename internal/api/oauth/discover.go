package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	indigo "github.com/bluesky-social/indigo/atproto/auth/oauth"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/syntax"
)

// authorizationServer returns the only server that may speak for an account: the one that its PDS names.
func (c *Client) authorizationServer(ctx context.Context, did string) (*indigo.AuthServerMetadata, error) {
	id, err := c.resolver.RefreshIfDue(ctx, did) // A cached document may name a PDS that the account has left.
	switch {
	case errors.Is(err, identity.ErrNotFound):
		return nil, fmt.Errorf("the account %s does not exist", syntax.Quote(did))
	case err != nil:
		return nil, fmt.Errorf("hookd cannot fetch the DID document of %s: %w; %w", syntax.Quote(did), err, ErrUnavailable)
	case id.PDS == "":
		return nil, fmt.Errorf("the account %s has no PDS to sign in at", did)
	}

	var resource indigo.ProtectedResourceMetadata
	if err := c.getJSON(ctx, id.PDS+"/.well-known/oauth-protected-resource", &resource); err != nil {
		return nil, explain("the account's PDS did not say where to sign in by OAuth", err)
	}
	if len(resource.AuthorizationServers) != 1 || !isOrigin(resource.AuthorizationServers[0]) {
		return nil, fmt.Errorf("the account's PDS, %s, does not name one OAuth server by its origin", id.PDS)
	}
	issuer := resource.AuthorizationServers[0]

	var server indigo.AuthServerMetadata
	switch err := c.getJSON(ctx, issuer+"/.well-known/oauth-authorization-server", &server); {
	case err != nil:
		return nil, explain("the account's OAuth server did not describe itself", err)
	case server.Issuer != issuer:
		return nil, fmt.Errorf("the OAuth server at %s says that it is %s", issuer, syntax.Quote(server.Issuer))
	case !slices.Contains(server.ScopesSupported, identityScope) || server.PushedAuthorizationRequestEndpoint == "" || server.TokenEndpoint == "":
		return nil, fmt.Errorf("the OAuth server at %s does not offer atproto's kind of OAuth", issuer)
	}
	return &server, nil
}

// isOrigin leaves the scheme to the guard, which permits plain HTTP only where the operator has.
func isOrigin(s string) bool {
	u, err := url.Parse(s)
	return err == nil && u.Host != "" && s == u.Scheme+"://"+u.Host
}

func (c *Client) getJSON(ctx context.Context, target string, document any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || json.NewDecoder(response.Body).Decode(document) != nil {
		return fmt.Errorf("%s answered with something other than the JSON document", request.URL.Host)
	}
	return nil
}
