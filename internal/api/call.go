package api

import (
	"context"
	"net/url"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/hookd/hookd/internal/wire"
)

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
		if limit, err = strconv.Atoi(typed); err != nil || limit < 1 || limit > wire.MaxPageSize {
			return "", 0, invalid("limit: must be a whole number from 1 to %d", wire.MaxPageSize)
		}
	}
	return strings.TrimSpace(c.web.QueryParam("cursor")), limit, nil
}
