package api

import (
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/hookd/hookd"
	"github.com/hookd/hookd/internal/wire"
)

func (s *server) health(c echo.Context) error {
	if s.DB.Err() != nil {
		return unavailable("the store has failed; the log says why")
	}
	return c.JSON(http.StatusOK, map[string]string{"status": "ok"})
}

func (s *server) readiness(c echo.Context) error {
	if !s.Ready() {
		return unavailable("the upstream is not connected; /v1/status says why")
	}
	return s.health(c)
}

func openAPI(c echo.Context) error {
	return c.Stream(http.StatusOK, "application/yaml", strings.NewReader(hookd.OpenAPI))
}

// didDocument lets a PDS find hookd from `atproto-proxy: <service DID>#hookd`.
func (s *server) didDocument(c echo.Context) error {
	type service struct {
		ID       string `json:"id"`
		Type     string `json:"type"`
		Endpoint string `json:"serviceEndpoint"`
	}
	return c.JSON(http.StatusOK, struct {
		Context []string  `json:"@context"`
		ID      string    `json:"id"`
		Service []service `json:"service"`
	}{
		Context: []string{"https://www.w3.org/ns/did/v1"},
		ID:      s.ServiceDID,
		Service: []service{{ID: "#hookd", Type: "HookdService", Endpoint: strings.TrimRight(s.PublicURL, "/")}},
	})
}

func (s *server) getStatus(c *call) error {
	status := s.Status()
	if !c.admin() {
		// An account is not shown the labelers that only others follow.
		own := quotaUsageOf(s.Registry.Owned(c.owner)).labelers
		status.Upstreams = slices.DeleteFunc(slices.Clone(status.Upstreams), func(u wire.Upstream) bool {
			return u.Kind == "labeler" && !own[u.DID]
		})
	}
	status.Failing = s.Lifecycle.CountFailing(c.owner)
	if c.guest {
		status = s.guestStatus(c.owner, status)
	}
	status.Caller = c.owner
	if c.xrpc {
		status.Rates, status.History = rounded(status.Rates), slices.Clone(status.History)
		for i, sample := range status.History {
			status.History[i] = rounded(sample)
		}
	}
	return c.answer(http.StatusOK, status)
}

// guestStatus keeps what is about the upstream, and leaves out all that would tell of other owners.
func (s *server) guestStatus(owner string, all wire.Status) wire.Status {
	ofUpstream := func(s wire.Sample) wire.Sample {
		return wire.Sample{Time: s.Time, FramesPerSec: s.FramesPerSec, LagMs: s.LagMs}
	}
	own := wire.Status{
		Version: all.Version, ServiceDID: all.ServiceDID, StartedAt: all.StartedAt, Upstreams: all.Upstreams, Rates: ofUpstream(all.Rates),
		History: []wire.Sample{}, Rejections: map[string]uint64{}, ByState: maps.Clone(all.ByState), Failing: all.Failing,
	}
	for _, sample := range all.History {
		own.History = append(own.History, ofUpstream(sample))
	}
	s.Lifecycle.CountOwn(owner, &own)
	return own
}

// rounded returns whole numbers, because atproto's data model has no floats. Only a rate of nothing becomes 0.
func rounded(s wire.Sample) wire.Sample {
	round := func(rate float64) float64 { return max(math.Round(rate), min(math.Ceil(rate), 1)) }
	s.FramesPerSec, s.MatchedPerSec, s.DeliveredPerSec = round(s.FramesPerSec), round(s.MatchedPerSec), round(s.DeliveredPerSec)
	return s
}

func (s *server) backup(c echo.Context) error {
	who, err := s.authenticate(c.Request(), "")
	if err != nil {
		return err
	}
	if !who.admin() {
		return errAdminOnly
	}
	h := c.Response().Header()
	h.Set(echo.HeaderContentType, echo.MIMEOctetStream)
	h.Set(echo.HeaderContentDisposition, `attachment; filename="hookd.db"`)
	if err = s.DB.Backup(c.Response()); err == nil {
		return nil
	}
	if c.Response().Committed {
		s.Log.Warn("backup broke off", "err", err)
		panic(http.ErrAbortHandler) // a clean end would pass half a file off as the whole
	}
	h.Del(echo.HeaderContentType)
	h.Del(echo.HeaderContentDisposition)
	return err
}
