package client

import (
	"context"
	"net/http"
	"net/url"
)

// ServiceAuth signs in to a PDS just long enough to get a JWT for one method of one service.
func ServiceAuth(ctx context.Context, pds Client, did, password, audience, method string) (string, error) {
	const xrpc = "/xrpc/com.atproto.server."
	type tokens struct{ AccessJwt, RefreshJwt string }
	session, err := call[tokens](ctx, &pds, http.MethodPost, xrpc+"createSession", map[string]string{"identifier": did, "password": password})
	if err != nil {
		return "", err
	}
	defer func() {
		pds.Token = session.RefreshJwt
		_, _ = call[struct{}](ctx, &pds, http.MethodPost, xrpc+"deleteSession", nil) // If this fails, the tokens are still discarded.
	}()
	pds.Token = session.AccessJwt
	query := url.Values{"aud": {audience}, "lxm": {method}}
	answer, err := call[struct{ Token string }](ctx, &pds, http.MethodGet, xrpc+"getServiceAuth?"+query.Encode(), nil)
	return answer.Token, err
}
