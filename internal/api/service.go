package api

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/hookd/hookd"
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
