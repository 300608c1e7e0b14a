package api

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/sync/semaphore"

	"github.com/hookd/hookd/internal/api/oauth"
	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/wire"
)

// A sign-in needs no credential, and makes hookd ask hosts of the sender's choice. docs/api.md states these bounds.
const (
	signInStepsPerMinute = 30 // from one address
	maxSignInSteps       = 32 // at once
	signInStepTimeout    = 20 * time.Second
	maxSignInBodyBytes   = 8 << 10
	pendingLifetime      = 15 * time.Minute
	maxCookieBytes       = 4000 // A browser drops a larger one in silence.
)

// signIn serves the dashboard's sign-in by OAuth. The page posts to start, and goes to the account's server. That
// sends it back through callback, and it posts to finish. So a session's token is never in a URL or a cookie.
type signIn struct {
	*server
	client  *oauth.Client
	steps   *limiter // by client address
	running *semaphore.Weighted
}

func (s *server) addSignInRoutes(e *echo.Echo) {
	in := &signIn{
		server: s, client: oauth.New(s.PublicURL, s.Resolver, s.Guard),
		steps: newLimiter(signInStepsPerMinute, "sign-in requests from one address"), running: semaphore.NewWeighted(maxSignInSteps),
	}
	e.GET(oauth.MetadataPath, in.metadata)
	e.POST("/oauth/start", signInStep(in, in.start))
	e.GET(oauth.CallbackPath, in.callback)
	e.POST("/oauth/finish", signInStep(in, in.finish))
	e.POST("/oauth/sign-out", s.signOut)
}

// signInStep reads a step's request, and runs it within the bounds.
func signInStep[Request any](in *signIn, step func(context.Context, echo.Context, Request) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		// Another site could otherwise plant the cookie of a sign-in to its own account.
		if new(http.CrossOriginProtection).Check(r) != nil {
			return forbidden("only hookd's own dashboard may sign in")
		}
		if err := in.steps.take(in.clientAddress(r), 1); err != nil {
			return err
		}
		body, err := io.ReadAll(http.MaxBytesReader(c.Response().Writer, r.Body, maxSignInBodyBytes))
		if err != nil {
			return invalid("the body was cut short, or is over %d KiB", maxSignInBodyBytes>>10)
		}
		var request Request
		if _, err := decode(body, &request); err != nil {
			return err
		}
		if !in.running.TryAcquire(1) {
			return unavailable("too many sign-ins are under way; try again shortly, or use a key")
		}
		defer in.running.Release(1)
		ctx, cancel := context.WithTimeout(r.Context(), signInStepTimeout)
		defer cancel()
		return step(ctx, c, request)
	}
}

func (in *signIn) metadata(c echo.Context) error {
	if !in.client.IsPublic() {
		return refuse(http.StatusNotFound, "hookd is a loopback client, with no metadata, unless --public-url is https:// and a domain name, with no port")
	}
	return c.JSON(http.StatusOK, in.client.Metadata())
}

func (in *signIn) start(ctx context.Context, c echo.Context, request wire.SignInRequest) error {
	if in.allowed.isEmpty() {
		return forbidden("no account may use this hookd until its operator adds one to --allow; the admin token works")
	}
	if err := in.client.CheckOrigin(request.Origin); err != nil {
		return signInProblem(err)
	}
	account, err := syntax.Account(request.Account)
	if err != nil {
		return signInProblem(err)
	}
	did, err := in.Resolver.Account(ctx, account)
	if err != nil {
		return signInProblem(err)
	}
	if _, err := in.allowed.admit(did); err != nil { // Nobody is sent to approve what would then be refused.
		return err
	}
	approveURL, pending, err := in.client.Start(ctx, request.Origin, did, account)
	if err != nil {
		return signInProblem(err)
	}
	encoded, _ := json.Marshal(pending) // Strings always encode.
	cookie := in.cookie(base64.RawURLEncoding.EncodeToString(encoded), int(pendingLifetime.Seconds()))
	if len(cookie.Value) > maxCookieBytes {
		return invalid("the account's server sent more than a browser can keep for a sign-in")
	}
	c.SetCookie(cookie)
	return c.JSON(http.StatusOK, wire.SignInRedirect{URL: approveURL})
}

// callback checks nothing, because it may not be at the origin that has the cookie.
func (in *signIn) callback(c echo.Context) error {
	page := in.client.PageAfter(c.Request().Host, c.QueryParams())
	return c.Redirect(http.StatusSeeOther, page+"#oauth="+url.QueryEscape(c.QueryString()))
}

func (in *signIn) finish(ctx context.Context, c echo.Context, request wire.SignInCallback) error {
	pending, ok := in.readPending(c)
	if !ok {
		return invalid("this browser has no sign-in under way: one lasts %.0f minutes, and needs cookies; start again", pendingLifetime.Minutes())
	}
	callback, _ := url.ParseQuery(request.Query) // A parameter that does not parse counts as missing.
	if pending.AnsweredBy(callback) {            // A stray link does not spoil the sign-in that is under way.
		c.SetCookie(in.cookie("", -1))
	}
	guest, err := in.allowed.admit(pending.DID)
	if err != nil {
		return err
	}
	if err := in.client.Finish(ctx, pending, callback); err != nil {
		return signInProblem(err)
	}
	session, err := in.createSession(caller{owner: pending.DID, guest: guest}, time.Now())
	if err != nil {
		return err
	}
	id, _ := in.Resolver.Cached(pending.DID) // Without it the handle is invalid, which only the page's label shows.
	session.Handle = in.Resolver.VerifiedHandle(ctx, id)
	in.Log.Info("signed in by OAuth", "owner", pending.DID)
	return c.JSON(http.StatusOK, session)
}

// cookie holds a pending sign-in, and so ties it to one browser. A negative maxAge deletes it.
func (in *signIn) cookie(value string, maxAge int) *http.Cookie {
	cookie := &http.Cookie{Name: "hookd-sign-in", Value: value, MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if in.client.IsPublic() { // With this prefix, no other host of the domain can set it.
		cookie.Name, cookie.Path, cookie.Secure = "__Host-"+cookie.Name, "/", true
	}
	return cookie
}

func (in *signIn) readPending(c echo.Context) (pending oauth.Pending, ok bool) {
	cookie, err := c.Cookie(in.cookie("", 0).Name)
	if err != nil {
		return pending, false
	}
	encoded, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	ok = err == nil && json.Unmarshal(encoded, &pending) == nil && syntax.IsDID(pending.DID)
	return pending, ok
}

func signInProblem(err error) error {
	if errors.Is(err, oauth.ErrUnavailable) || errors.Is(err, identity.ErrOutage) {
		return unavailable("%v", err)
	}
	return invalid("%v", err)
}
