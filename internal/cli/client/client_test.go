package client

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/hookd/hookd/internal/wire"
)

func TestListsFollowTheirCursor(t *testing.T) {
	const total, shortPage = 2500, 700 // the API ends a page early when its items are large
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		from, _ := strconv.Atoi(r.FormValue("cursor"))
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		if limit < 1 || limit > 1000 {
			t.Errorf("asked for a page of %d", limit)
		}
		var page wire.AttemptList
		end := min(from+min(limit, shortPage), total)
		for i := from; i < end; i++ {
			page.Attempts = append(page.Attempts, wire.Attempt{Events: i})
		}
		if end < total {
			page.Cursor = strconv.Itoa(end)
		}
		_ = json.NewEncoder(w).Encode(page)
	}))
	defer server.Close()
	for limit, want := range map[int]int{0: total, 1: 1, shortPage: shortPage, 1500: 1500, 9000: total} {
		got, err := (&Client{URL: server.URL}).Subscription("bot").Attempts(t.Context(), limit)
		if err != nil || len(got) != want || got[want-1].Events != want-1 {
			t.Errorf("limit %d: got %d attempts (%v), want the first %d", limit, len(got), err, want)
		}
	}
}
