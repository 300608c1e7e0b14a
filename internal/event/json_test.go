package event

import (
	"testing"

	"github.com/hookd/hookd/match"
)

func TestIsGap(t *testing.T) {
	for _, e := range []*Event{
		{Event: match.Event{Kind: KindGap}, Gap: &Gap{Reason: GapDamaged}},
		{Event: match.Event{Kind: KindGap, DID: []byte("did:web:ana.test")}, Gap: &Gap{Reason: GapDamaged}},
		{Event: match.Event{Kind: KindIdentity, DID: []byte("did:web:ana.test"), Handle: `,"kind":"gap"`}},
	} {
		if body := e.JSON(nil); IsGap(body) != (e.Kind == KindGap) {
			t.Errorf("IsGap(%s) = %v", body, IsGap(body))
		}
	}
}
