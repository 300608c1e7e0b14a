package oauth

import (
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	indigo "github.com/bluesky-social/indigo/atproto/auth/oauth"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

// Authorization servers use these paths. They show a client by its host alone if its metadata has this name.
const (
	MetadataPath = "/oauth-client-metadata.json"
	CallbackPath = "/oauth/callback"
)

// pageParameter marks the callback of a page at localhost, to which OAuth does not let a server redirect.
const pageParameter = "page"

// clientURL returns nil unless the public URL can name a client: it must be HTTPS, with a domain name and no port.
func clientURL(publicURL string) *url.URL {
	u, err := url.Parse(strings.TrimRight(publicURL, "/"))
	if err != nil {
		return nil
	}
	if u.Host = strings.TrimSuffix(u.Host, ":443"); u.Scheme != "https" || !syntax.IsHandle(u.Host) {
		return nil
	}
	return u
}

// IsPublic reports whether hookd is a client with a URL of its own. Otherwise it is a loopback client.
func (c *Client) IsPublic() bool { return c.public != nil }

func (c *Client) publicConfig() indigo.ClientConfig {
	return indigo.NewPublicConfig(c.public.String()+MetadataPath, c.public.String()+CallbackPath, []string{identityScope})
}

// Metadata returns the document for MetadataPath. Only a public client has one.
func (c *Client) Metadata() indigo.ClientMetadata {
	config := c.publicConfig()
	metadata := config.ClientMetadata()
	metadata.GrantTypes = []string{"authorization_code"} // So no refresh token is issued.
	metadata.ClientName, metadata.ClientURI = new("hookd"), new(c.public.String())
	return metadata
}

// CheckOrigin says why a page at that origin cannot sign in, or returns nil.
func (c *Client) CheckOrigin(origin string) error {
	_, err := c.app(origin)
	return err
}

// app returns the OAuth client for a page at origin. The callback must come back to that origin, which has the cookie.
//
// A hookd with a public URL is never a loopback client. Any program on a user's machine can claim to be one, and
// could then use an approval that was meant for it to sign in here.
func (c *Client) app(origin string) (*indigo.ClientApp, error) {
	var config indigo.ClientConfig
	switch callback := loopbackCallback(origin); {
	case c.IsPublic() && origin == "https://"+c.public.Host:
		config = c.publicConfig()
	case c.IsPublic():
		return nil, fmt.Errorf("signing in with an account works only at hookd's public URL; open %s, or use a key", c.public)
	case callback != "":
		config = indigo.NewLocalhostConfig(callback, []string{identityScope})
	default:
		return nil, fmt.Errorf("signing in with an account cannot work at %s: it needs the dashboard to be opened at http://localhost or "+
			"http://127.0.0.1, on any port, or --public-url to be https:// and a domain name, with no port; a key works anywhere", syntax.Quote(origin))
	}
	return &indigo.ClientApp{Client: c.http, Config: &config}, nil
}

// loopbackCallback returns "" unless a loopback client can return to that origin.
func loopbackCallback(origin string) string {
	u, err := url.Parse(origin)
	if err != nil || origin != "http://"+u.Host {
		return ""
	}
	switch u.Hostname() {
	case "127.0.0.1", "::1":
		return origin + CallbackPath
	case "localhost":
		return strings.Replace(origin, "localhost", "127.0.0.1", 1) + CallbackPath + "?" + pageParameter + "=localhost"
	}
	return ""
}

// PageAfter returns the URL of the dashboard that began a sign-in, given the callback's host and query.
// It may be relative to CallbackPath.
func (c *Client) PageAfter(host string, callback url.Values) string {
	if callback.Get(pageParameter) != "localhost" || c.IsPublic() {
		return "../"
	}
	if address, err := netip.ParseAddrPort(host); err == nil {
		return fmt.Sprintf("http://localhost:%d/", address.Port())
	}
	return "http://localhost/"
}
