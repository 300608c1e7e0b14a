package pds

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hookd/hookd/internal/atproto/identity"
)

func TestRefusalsBecomeStatuses(t *testing.T) {
	for body, want := range map[string]string{
		`{"error": "RepoDeactivated"}`:                       "deactivated",
		`{"error": "RepoTakendown"}`:                         "takendown",
		`{"error": "RepoSuspended"}`:                         "suspended",
		`{"error": "RepoNotFound"}`:                          "deleted",
		`{"error": "NotFound", "message": "Repo not found"}`: "deleted",
		`{"error": "InternalServerError"}`:                   "",
		`<html>Not Found</html>`:                             "",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, http.StatusBadRequest) }))
		err := NewClient(server.Client()).GetRepo(t.Context(), "owner", &identity.Identity{DID: "did:plc:a", PDS: server.URL}, "", io.Discard)
		server.Close()
		if absent, is := errors.AsType[AbsentError](err); err == nil || absent.Status != want || is != (want != "") {
			t.Errorf("%s gave %v and the status %q", body, err, absent.Status)
		}
	}
}

func TestOneOwnersHangingRequestsBlockNoOtherOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimits()
		acquire := func(owner string) error {
			release, err := l.acquire(t.Context(), owner, "pds.example")
			if err == nil {
				t.Cleanup(release)
			}
			return err
		}
		for range requestsPerHost {
			_ = acquire("guest")
		}
		if guest, admin := acquire("guest"), acquire("admin"); !errors.Is(guest, BusyError{slotWait}) || admin != nil {
			t.Errorf("the guest got %v, and the admin %v", guest, admin)
		}
		l.pause("pds.example", time.Minute)
		if err := acquire("admin"); !errors.Is(err, BusyError{time.Minute}) {
			t.Errorf("during a pause, the admin got %v", err)
		}
	})
}
