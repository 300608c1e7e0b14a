package api

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/hookd/hookd/internal/simnet"
)

const (
	resourcePath = "/.well-known/oauth-protected-resource"
	serverPath   = "/.well-known/oauth-authorization-server"
	pushPath     = "/par"
	tokenPath    = "/token"

	pdsAccessToken = "the-pds-access-token"
)

type jsonObject = map[string]any

// An authServer is a PDS and its authorization server. It holds a client to PKCE, to one DPoP key, and to one use of a code.
type authServer struct {
	*httptest.Server
	requests atomic.Int64

	mu       sync.Mutex
	pushed   map[string]*pushedRequest // by request_uri, which is also the code
	edits    map[string]func(jsonObject)
	handlers map[string]http.HandlerFunc
}

type pushedRequest struct {
	form     url.Values
	key, sub string
}

// newAuthServer becomes the PDS of the accounts.
func newAuthServer(t testing.TB, accounts ...*simnet.Account) *authServer {
	s := &authServer{pushed: map[string]*pushedRequest{}, edits: map[string]func(jsonObject){}, handlers: map[string]http.HandlerFunc{}}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	for _, a := range accounts {
		a.SetPDS(s.URL)
	}
	return s
}

// set changes one field of the successful answers at a path.
func (s *authServer) set(path, field string, value any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.edits[path] = func(answer jsonObject) { answer[field] = value }
}

// handle replaces all that a path does.
func (s *authServer) handle(path string, handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[path] = handler
}

func (s *authServer) answerWith(path string, status int, body string) {
	s.handle(path, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
}

func (s *authServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	s.mu.Lock()
	if handler := s.handlers[r.URL.Path]; handler != nil {
		s.mu.Unlock()
		handler(w, r)
		return
	}
	defer s.mu.Unlock()
	w.Header().Set("DPoP-Nonce", "the-nonce")
	answer := s.answerLocked(r)
	if answer["error"] != nil {
		w.WriteHeader(http.StatusBadRequest)
	} else if edit := s.edits[r.URL.Path]; edit != nil {
		edit(answer)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (s *authServer) answerLocked(r *http.Request) jsonObject {
	switch r.URL.Path {
	case resourcePath:
		return jsonObject{"authorization_servers": []string{s.URL}}
	case serverPath:
		return jsonObject{
			"issuer": s.URL, "scopes_supported": []string{"atproto", "transition:generic"}, "authorization_endpoint": s.URL + "/authorize",
			"pushed_authorization_request_endpoint": s.URL + pushPath, "token_endpoint": s.URL + tokenPath,
		}
	}
	claims := jwt.MapClaims{}
	proof, _, err := jwt.NewParser().ParseUnverified(r.Header.Get("DPoP"), claims)
	if err != nil || r.ParseForm() != nil || claims["nonce"] != "the-nonce" {
		return jsonObject{"error": "use_dpop_nonce"}
	}
	key := fmt.Sprint(proof.Header["jwk"])
	if r.URL.Path == pushPath {
		uri := "urn:request:" + rand.Text()
		s.pushed[uri] = &pushedRequest{form: r.PostForm, key: key}
		return jsonObject{"request_uri": uri, "expires_in": 300}
	}
	p := s.pushed[r.PostForm.Get("code")]
	delete(s.pushed, r.PostForm.Get("code"))
	challenge := sha256.Sum256([]byte(r.PostForm.Get("code_verifier")))
	if p == nil || p.sub == "" || p.key != key || p.form.Get("code_challenge") != base64.RawURLEncoding.EncodeToString(challenge[:]) ||
		p.form.Get("client_id") != r.PostForm.Get("client_id") || p.form.Get("redirect_uri") != r.PostForm.Get("redirect_uri") {
		return jsonObject{"error": "invalid_grant", "error_description": "Invalid code"}
	}
	return jsonObject{"sub": p.sub, "scope": p.form.Get("scope"), "access_token": pdsAccessToken, "token_type": "DPoP"}
}

// approve does what the user does at approveURL. It returns the request that hookd pushed, and the callback's query.
func (s *authServer) approve(approveURL, did string) (pushed, callback url.Values) {
	s.mu.Lock()
	defer s.mu.Unlock()
	uri := must(url.Parse(approveURL)).Query().Get("request_uri")
	p := s.pushed[uri]
	p.sub = did
	return p.form, url.Values{"code": {uri}, "state": {p.form.Get("state")}, "iss": {s.URL}}
}
