package server

import (
	"encoding/json"
	"net/http"
	"path"

	"github.com/hookd/hookd/internal/wire"
)

// notReadyUntil answers /readyz with 503 until applied closes, so that a deployment whose file is at fault never
// passes for ready. A nil channel changes nothing.
func notReadyUntil(applied <-chan struct{}, next http.Handler) http.Handler {
	if applied == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-applied:
		default:
			if path.Clean(r.URL.Path) == "/readyz" {
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(http.StatusServiceUnavailable)
				_ = json.NewEncoder(w).Encode(wire.Error{Name: "Unavailable", Message: "the subscriptions file is being applied"}) // The client may have gone.
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}
