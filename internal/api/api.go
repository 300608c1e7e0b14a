// Package api serves hookd's HTTP interface, as openapi.yaml describes it.
//
// One table of methods serves both REST and XRPC, so the two cannot differ. A handler returns an error.
// A problem is shown to the client, and an unexpected error is logged and hidden.
//
// A change to a subscription takes three steps. What needs the network (handles, labelers, the
// Jetstream key) comes first, with no lock held. The request is then merged into the stored
// subscription under the lifecycle manager's lock, so that concurrent changes are not lost. Last, a guest's
// endpoint is challenged, which delays only that guest's other changes.
// The package starts no goroutine that outlives a request.
package api

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"

	"github.com/labstack/echo/v4"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/guard"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/subscription/lifecycle"
	"github.com/hookd/hookd/internal/wire"
)

// Options are the parts that the API is built on. All are required unless they say otherwise.
type Options struct {
	DB        *state.DB
	Registry  *subscription.Registry
	Engine    *engine.Engine
	Lifecycle *lifecycle.Manager
	Resolver  *identity.Resolver
	Guard     guard.Policy

	AdminToken string   // If it is empty, nobody is the admin.
	ServiceDID string   // the audience of service-auth JWTs
	PublicURL  string   // the service endpoint in the DID document
	Allow      []string // DIDs, handles and "*". Any other entry is logged and admits nobody.
	Labeler    string   // the DID or handle meant by a filter that names no labeler
	Guests     Quotas

	Status         func() wire.Status
	Ready          func() bool                 // whether the upstream is connected
	CheckJetstream func(context.Context) error // It wraps jetstream.ErrKey if the archive refuses the operator's key.
	Dashboard      http.Handler                // It serves / and /assets/*, and may be nil.

	TrustFlyClientIP bool // Set it only behind Fly's proxy, because anyone can send the header.
	Log              *slog.Logger
}

type server struct {
	Options
	adminHash [sha256.Size]byte
	allowed   *allowList

	memberCalls, guestCalls *limiter // by DID
	guestLookups            *limiter // handles and labelers to look up, by DID
	didChecks               *limiter // DIDs to ask the directory about, by owner
	failedChallenges        *limiter // by DID
	failedLogins            *limiter // by client address. Only those that needed a look-up count.

	memberBudget, guestBudget *budget // The admin shares the members'.

	previews previewSlots

	// guestLocks maps a guest's DID to a channel that closes when its change in progress ends.
	guestLocks sync.Map
}

// New returns the API. It first resolves the handles in Options.Allow, for two seconds at most.
func New(o Options) http.Handler {
	s := &server{
		Options:          o,
		adminHash:        sha256.Sum256([]byte(o.AdminToken)),
		allowed:          newAllowList(o.Allow, o.Resolver, o.Log),
		memberCalls:      newLimiter(memberCallsPerMinute, "API calls"),
		guestCalls:       newLimiter(o.Guests.CallsPerMinute, "API calls"),
		guestLookups:     newLimiter(guestLookupsPerMinute, "handles and labelers to look up"),
		didChecks:        newLimiter(didChecksPerMinute, "DIDs to check"),
		failedChallenges: newLimiter(failedChallengesPerMinute, "failed challenges"),
		failedLogins:     newLimiter(failedLoginsPerMinute, "failed sign-ins from one address"),
		memberBudget:     newBudget(),
		guestBudget:      newBudget(),
	}
	e := echo.New()
	e.HTTPErrorHandler = s.answerError
	e.Pre(normalizeRequest)
	for _, m := range methods {
		e.Add(m.verb, m.path, s.serve(m, false))
		e.Add(m.xrpcVerb(), "/xrpc/"+m.nsid(), s.serve(m, true))
	}
	e.GET("/v1/backup", s.backup)
	s.addSignInRoutes(e)
	probes := []string{http.MethodGet, http.MethodHead} // Uptime monitors send either.
	e.Match(probes, "/healthz", s.health)
	e.Match(probes, "/readyz", s.readiness)
	e.GET("/openapi.yaml", openAPI)
	e.GET("/.well-known/did.json", s.didDocument)
	if o.Dashboard != nil {
		e.GET("/", echo.WrapHandler(o.Dashboard))
		e.GET("/assets/*", echo.WrapHandler(o.Dashboard))
	}
	return e
}

// normalizeRequest removes doubled and trailing slashes from the path, and sets the headers of every answer.
func normalizeRequest(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		h := c.Response().Header()
		h.Set(echo.HeaderXContentTypeOptions, "nosniff")
		h.Set(echo.HeaderCacheControl, "no-store")

		// Echo routes by RawPath, which keeps a slash in a name apart from those between segments.
		u := c.Request().URL
		escaped := u.EscapedPath()
		for strings.HasSuffix(escaped, "%20") {
			escaped = strings.TrimSuffix(escaped, "%20")
		}
		u.RawPath = path.Clean("/" + escaped)
		var err error
		if u.Path, err = url.PathUnescape(u.RawPath); err != nil {
			return invalid("the path is not properly escaped")
		}
		return next(c)
	}
}
