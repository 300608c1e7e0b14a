package api

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/subscription/lifecycle"
	"github.com/hookd/hookd/internal/wire"
)

func (s *server) putSubscription(c *call) error {
	e, old, err := s.readPut(c)
	if err != nil {
		return err
	}
	if err := c.checkConditions(old); err != nil {
		return err
	}
	if err := s.prepare(c, e, old); err != nil {
		return err
	}
	if old == nil {
		if err = s.create(c, e); !errors.Is(err, lifecycle.ErrNameTaken) {
			return err
		}
		if old, err = s.find(c); err != nil { // Another PUT has just created it.
			return err
		}
	}
	return s.update(c, e, old)
}

// readPut also returns the subscription that the PUT is to replace, or nil.
func (s *server) readPut(c *call) (*edit, *subscription.Subscription, error) {
	var request putRequest
	cleared, err := c.read(&request, nil)
	// The id in a GET's answer gives way to the one in the URL, so that the answer can be put under another name too.
	if err == nil && (c.id == "" || !strings.HasPrefix(request.ID, wire.IDPrefix)) {
		err = c.takeID(request.ID)
	}
	if err != nil {
		return nil, nil, err
	}
	e := &edit{SubscriptionRequest: request.SubscriptionRequest, cleared: cleared, replace: true, shownState: request.State}
	old, err := s.findForPut(c, e)
	return e, old, err
}

// A putRequest takes back whatever a GET gave. The fields that only answers have change nothing.
type putRequest struct {
	wire.SubscriptionRequest
	State wire.State `json:"state"`

	Owner          jsontext.Value `json:"owner"`
	StateReason    jsontext.Value `json:"stateReason"`
	CreatedAt      jsontext.Value `json:"createdAt"`
	Stats          jsontext.Value `json:"stats"`
	ETag           jsontext.Value `json:"etag"`
	OldSecretUntil jsontext.Value `json:"oldSecretUntil"`
	Handles        jsontext.Value `json:"handles"`
	Warnings       jsontext.Value `json:"warnings"`
}

// findForPut sets the edit's name, and returns nil if the PUT is to create.
func (s *server) findForPut(c *call, e *edit) (*subscription.Subscription, error) {
	var named string
	if e.Name != nil {
		named = normalizeName(*e.Name)
	}
	c.id = cmp.Or(c.id, named)
	old, err := s.find(c)
	switch {
	case c.id == "" || strings.HasPrefix(c.id, wire.IDPrefix):
		if err == nil && e.Name == nil && !e.cleared["/name"] {
			e.Name = &old.Name
		}
		return old, err
	case named != "" && named != c.id:
		return nil, invalid("name: differs from the name being put; leave it out, or rename with PATCH")
	case err != nil || old.Owner != c.owner: // The admin's PUT must not replace a member's subscription of the same name.
		old = nil
	}
	e.Name = &c.id
	return old, nil
}

// stateWarnings tells whoever hoped to change the state with a PUT that it was not changed.
func (e *edit) stateWarnings(sub *subscription.Subscription) []wire.Warning {
	if e.shownState == "" || e.shownState == sub.State {
		return nil
	}
	return []wire.Warning{{Field: "state", Message: fmt.Sprintf("the subscription is %s, which a PUT does not change; use pause or resume", sub.State)}}
}
