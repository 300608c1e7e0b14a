package state

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/hookd/hookd/store"
)

func TestSessionsAreBounded(t *testing.T) {
	db, err := Open(t.TempDir(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	const lifetime, maxOwned = 10, 2
	for _, step := range []struct {
		id, owner string
		at        int64
		maxInAll  int
		refusal   error
		kept      []string
	}{
		{"a", "alice", 0, 3, nil, []string{"a"}},
		{"b", "bob", 1, 3, nil, []string{"a", "b"}},
		{"c", "bob", 2, 3, nil, []string{"a", "b", "c"}},
		{"d", "carol", 3, 3, ErrTooManySessions, []string{"a", "b", "c"}},
		{"e", "bob", 4, 3, nil, []string{"a", "c", "e"}},
		{"f", "carol", 5, 0, nil, []string{"a", "c", "e", "f"}},
		{"g", "dave", 14, 3, nil, []string{"f", "g"}},
	} {
		session := &Session{ID: step.id, Owner: step.owner, ExpiresAt: time.Unix(step.at+lifetime, 0)}
		if err := db.AddSession(session, time.Unix(step.at, 0), maxOwned, step.maxInAll); !errors.Is(err, step.refusal) {
			t.Fatalf("adding %s: %v, want %v", step.id, err, step.refusal)
		}
		for _, id := range []string{"a", "b", "c", "d", "e", "f", "g"} {
			if s, err := db.Session(id); err != nil || (s != nil) != slices.Contains(step.kept, id) {
				t.Errorf("after adding %s, %s is %v (%v), want only %v kept", step.id, id, s, err, step.kept)
			}
		}
		if entries, _ := db.store.Size(store.Keys); entries != int64(2*len(step.kept)) {
			t.Errorf("after adding %s, %d sessions take %d entries", step.id, len(step.kept), entries)
		}
	}
}
