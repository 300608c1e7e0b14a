package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/subscription/lifecycle"
	"github.com/hookd/hookd/internal/wire"
)

const maxMessageBytes = 1000

// A problem is an error that the client is meant to read.
type problem struct {
	status     int
	name       string
	message    string
	retryAfter time.Duration
}

func (p *problem) Error() string { return p.message }

// fieldAtFault finds the path that begins a message such as "filters[0].dids: ...".
var fieldAtFault = regexp.MustCompile(`^([a-z][a-zA-Z]*(?:[.\[][^\s:]*)?): `)

func (p *problem) body() wire.Error {
	e := wire.Error{Name: p.name, Message: syntax.Clean(p.message, maxMessageBytes)}
	if found := fieldAtFault.FindStringSubmatch(e.Message); found != nil && p.status != http.StatusUnauthorized {
		e.Field = found[1]
	}
	return e
}

var errorNames = map[int]string{
	http.StatusBadRequest:            "InvalidRequest",
	http.StatusUnauthorized:          "AuthenticationRequired",
	http.StatusForbidden:             "Forbidden",
	http.StatusNotFound:              "NotFound",
	http.StatusMethodNotAllowed:      "MethodNotAllowed",
	http.StatusConflict:              "Conflict",
	http.StatusPreconditionFailed:    "PreconditionFailed",
	http.StatusRequestEntityTooLarge: "PayloadTooLarge",
	http.StatusTooManyRequests:       "RateLimitExceeded",
	http.StatusInternalServerError:   "InternalServerError",
	http.StatusNotImplemented:        "MethodNotImplemented",
	http.StatusServiceUnavailable:    "Unavailable",
	http.StatusInsufficientStorage:   "StorageFull",
}

func refuse(status int, format string, args ...any) *problem {
	return &problem{status: status, name: errorNames[status], message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error {
	return refuse(http.StatusBadRequest, format, args...)
}

func unauthorized(format string, args ...any) error {
	return refuse(http.StatusUnauthorized, format, args...)
}

func forbidden(format string, args ...any) error {
	return refuse(http.StatusForbidden, format, args...)
}

func overQuota(format string, args ...any) *problem {
	p := refuse(http.StatusForbidden, format, args...)
	p.name = "QuotaExceeded"
	return p
}

// unavailable says that the request may be fine, and is worth repeating.
func unavailable(format string, args ...any) *problem {
	p := refuse(http.StatusServiceUnavailable, format, args...)
	p.retryAfter = 5 * time.Second
	return p
}

// problemFor returns what the client is told of err, or nil if err is unexpected.
func problemFor(err error, r *http.Request) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if full, ok := errors.AsType[engine.SetLimitError](err); ok && full.Quota {
		return overQuota("%v", full)
	} else if ok {
		return refuse(http.StatusInsufficientStorage, "%v", full)
	}
	switch {
	case errors.Is(err, engine.ErrNoSuchSet):
		return refuse(http.StatusNotFound, "you have no set with that name; PUT /v1/sets/NAME makes one")
	case errors.Is(err, engine.ErrSetInUse):
		return refuse(http.StatusConflict, "a subscription uses this set; change or delete that first")
	case errors.Is(err, engine.ErrSetTooLarge):
		return refuse(http.StatusBadRequest, "members: %v", engine.ErrSetTooLarge)
	case errors.Is(err, subscription.ErrNotFound):
		return refuse(http.StatusNotFound, "you have no subscription with that id or name")
	case errors.Is(err, lifecycle.ErrNameTaken):
		return refuse(http.StatusConflict, "name: another subscription has this name; choose another, or PUT to replace that one")
	case errors.Is(err, subscription.ErrAmbiguous):
		return refuse(http.StatusConflict, "several owners have a subscription with that name; use its id")
	case errors.Is(err, lifecycle.ErrBadCursor):
		return refuse(http.StatusBadRequest, "cursor: must be the one that the previous page gave")
	case errors.Is(err, state.ErrUnavailable):
		return unavailable("the cluster cannot store changes just now, because NATS is away or full; this one may or may not have been made")
	case errors.Is(err, state.ErrFull):
		return refuse(http.StatusInsufficientStorage, "subscriptions have used their share of --max-disk; delete some, or raise it")
	case errors.Is(err, echo.ErrMethodNotAllowed):
		return refuse(http.StatusMethodNotAllowed, "%s does not take %s; see /openapi.yaml", syntax.Quote(r.URL.Path), r.Method)
	case errors.Is(err, echo.ErrNotFound) && strings.HasPrefix(r.URL.Path, "/xrpc/"):
		return refuse(http.StatusNotImplemented, "there is no method at %s; see /openapi.yaml", syntax.Quote(r.URL.Path))
	case errors.Is(err, echo.ErrNotFound):
		return refuse(http.StatusNotFound, "there is no route %s; see /openapi.yaml", syntax.Quote(r.URL.Path))
	}
	return nil
}

func (s *server) answerError(err error, c echo.Context) {
	if c.Response().Committed {
		return // Part of the answer has been sent, so the status cannot change.
	}
	p := problemFor(err, c.Request())
	if p == nil {
		s.Log.Error("API call failed", "method", c.Request().Method, "route", c.Path(), "err", err)
		p = refuse(http.StatusInternalServerError, "hookd could not do that; its log says why")
	}
	h := c.Response().Header()
	if p.status == http.StatusUnauthorized {
		h.Set(echo.HeaderWWWAuthenticate, `Bearer realm="hookd"`)
	}
	if p.retryAfter > 0 {
		h.Set(echo.HeaderRetryAfter, strconv.Itoa(seconds(p.retryAfter)))
	}
	body, _ := json.Marshal(p.body()) // Strings always encode.
	body = append(body, '\n')
	h.Set(echo.HeaderContentLength, strconv.Itoa(len(body))) // So the answer is complete before discardBody ends.
	if c.JSONBlob(p.status, body) == nil && p.status == http.StatusRequestEntityTooLarge {
		discardBody(c)
	}
}
