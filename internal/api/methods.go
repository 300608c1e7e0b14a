package api

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/hookd/hookd/internal/wire"
)

// A method is served at its REST route and at /xrpc/dev.hookd.<name>.
type method struct {
	name, verb, path string
	handle           func(*server, *call) error
}

var methods = []method{
	{"createSubscription", http.MethodPost, "/v1/subscriptions", (*server).createSubscription},
	{"listSubscriptions", http.MethodGet, "/v1/subscriptions", (*server).listSubscriptions},
	{"getSubscription", http.MethodGet, "/v1/subscriptions/:id", (*server).getSubscription},
	{"updateSubscription", http.MethodPatch, "/v1/subscriptions/:id", (*server).updateSubscription},
	{"putSubscription", http.MethodPut, "/v1/subscriptions/:id", (*server).putSubscription},
	{"checkSubscription", http.MethodPut, "/v1/subscriptions/:id/check", (*server).checkSubscription},
	{"deleteSubscription", http.MethodDelete, "/v1/subscriptions/:id", (*server).deleteSubscription},
	{"testSubscription", http.MethodPost, "/v1/subscriptions/:id/test", (*server).testSubscription},
	{"pauseSubscription", http.MethodPost, "/v1/subscriptions/:id/pause", (*server).pauseSubscription},
	{"resumeSubscription", http.MethodPost, "/v1/subscriptions/:id/resume", (*server).resumeSubscription},
	{"rotateSecret", http.MethodPost, "/v1/subscriptions/:id/rotate-secret", (*server).rotateSecret},
	{"replay", http.MethodPost, "/v1/subscriptions/:id/replay", (*server).replay},
	{"purge", http.MethodPost, "/v1/subscriptions/:id/purge", (*server).purge},
	{"listEvents", http.MethodGet, "/v1/subscriptions/:id/events", (*server).listEvents},
	{"listAttempts", http.MethodGet, "/v1/subscriptions/:id/attempts", (*server).listAttempts},
	{"listDeadLetters", http.MethodGet, "/v1/subscriptions/:id/dead-letters", (*server).listDeadLetters},
	{"redrive", http.MethodPost, "/v1/subscriptions/:id/dead-letters/redrive", (*server).redrive},
	{"previewFilters", http.MethodPost, "/v1/preview", (*server).previewFilters},
	{"putSet", http.MethodPut, "/v1/sets/:name", (*server).putSet},
	{"checkSet", http.MethodPut, "/v1/sets/:name/check", (*server).checkSet},
	{"updateSet", http.MethodPost, "/v1/sets/:name/members", (*server).updateSet},
	{"listSets", http.MethodGet, "/v1/sets", (*server).listSets},
	{"getSet", http.MethodGet, "/v1/sets/:name", (*server).getSet},
	{"listSetMembers", http.MethodGet, "/v1/sets/:name/members", (*server).listSetMembers},
	{"deleteSet", http.MethodDelete, "/v1/sets/:name", (*server).deleteSet},
	{"createKey", http.MethodPost, "/v1/keys", (*server).createKey},
	{"listKeys", http.MethodGet, "/v1/keys", (*server).listKeys},
	{"deleteKey", http.MethodDelete, "/v1/keys/:id", (*server).deleteKey},
	{"getStatus", http.MethodGet, "/v1/status", (*server).getStatus},
}

// nsid is also the lxm that a JWT needs, on either route.
func (m method) nsid() string { return "dev.hookd." + m.name }

func (m method) takesID() bool { return strings.Contains(m.path, ":id") }

// param is what the route calls the thing that it acts on: a set has a name, and all else an id.
func (m method) param() string {
	if strings.Contains(m.path, ":name") {
		return "name"
	}
	return "id"
}

func (m method) xrpcVerb() string {
	if m.verb == http.MethodGet {
		return http.MethodGet
	}
	return http.MethodPost
}

// A call is an authenticated request, in one form for both REST and XRPC.
type call struct {
	caller
	web       echo.Context
	xrpc      bool
	idInBody  bool   // whether the body may carry the id
	id        string // It is a set's name too. If an id is in the body, read sets it.
	bodyLimit int64

	budget       *budget
	hasLargeBody bool // whether the call holds one of budget.bodies
}

func (s *server) serve(m method, xrpc bool) echo.HandlerFunc {
	return func(web echo.Context) error {
		who, err := s.authenticate(web.Request(), m.nsid())
		if err != nil {
			return err
		}
		c := &call{caller: who, web: web, xrpc: xrpc, idInBody: xrpc && m.takesID(), bodyLimit: maxBodyBytes, budget: s.memberBudget}
		if who.guest {
			c.bodyLimit, c.budget = s.Guests.bodyLimit(), s.guestBudget
		}
		defer c.releaseBody()
		if xrpc {
			c.id = web.QueryParam(m.param())
		} else {
			c.id, _ = url.PathUnescape(web.Param(m.param())) // normalizeRequest has checked the escapes.
		}
		c.id = normalizeName(c.id)
		return m.handle(s, c)
	}
}

func (c *call) context() context.Context { return c.web.Request().Context() }

// read decodes the body into request, whose Ref is ref (nil if it has none).
func (c *call) read(request any, ref *wire.Ref) (nulls, error) {
	body, err := c.readBody()
	if err != nil {
		return nil, err
	}
	cleared, err := decode(body, request)
	if err != nil || ref == nil {
		return cleared, err
	}
	return cleared, c.takeID(ref.ID)
}

// takeID takes the id from a body, which is empty if the body has none.
func (c *call) takeID(typed string) error {
	switch id := normalizeName(typed); {
	case typed == "":
	case !c.idInBody:
		return invalid("id: unknown field")
	case c.id != "" && c.id != id:
		return invalid("id: the body and the query disagree; give it once")
	default:
		c.id = id
	}
	return nil
}

// readID is read for the methods that take nothing but an id.
func (c *call) readID() error {
	var ref wire.Ref
	_, err := c.read(&ref, &ref)
	return err
}

// page returns the parameters of a list.
func (c *call) page() (cursor string, limit int, err error) {
	limit = defaultPageSize
	if typed := strings.TrimSpace(c.web.QueryParam("limit")); typed != "" {
		if limit, err = strconv.Atoi(typed); err != nil || limit < 1 || limit > maxPageSize {
			return "", 0, invalid("limit: must be a whole number from 1 to %d", maxPageSize)
		}
	}
	return strings.TrimSpace(c.web.QueryParam("cursor")), limit, nil
}
