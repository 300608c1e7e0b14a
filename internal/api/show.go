package api

import (
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/subscription/lifecycle"
	"github.com/hookd/hookd/internal/wire"
)

// describe returns a subscription as answers show it, without its secret. It never waits for the network.
func (s *server) describe(sub *subscription.Subscription) (wire.Subscription, error) {
	return s.describeWith(sub, s.Resolver.CachedName)
}

func (s *server) describeWith(sub *subscription.Subscription, nameOf func(did string) identity.Name) (wire.Subscription, error) {
	shown, err := s.Lifecycle.Show(sub)
	names := s.namesOf(sub, nameOf)
	shown.ETag, shown.Warnings, shown.Handles = etagOf(sub), warningsAbout(&sub.Spec, names), map[string]string{}
	for did, name := range names {
		if name.Handle != "" {
			shown.Handles[did] = name.Handle
		}
	}
	return shown, err
}

// show answers with a subscription, and adds any warnings that are about the request.
func (s *server) show(c *call, sub *subscription.Subscription, warnings ...wire.Warning) error {
	return s.answerSubscription(c, http.StatusOK, sub, "", warnings)
}

func (s *server) showSecret(c *call, status int, sub *subscription.Subscription, warnings ...wire.Warning) error {
	return s.answerSubscription(c, status, sub, sub.Secret, warnings)
}

func (s *server) answerSubscription(c *call, status int, sub *subscription.Subscription, secret string, warnings []wire.Warning) error {
	nameOf := s.Resolver.CachedName
	if status == http.StatusCreated { // A script that creates thousands should not have every account looked up.
		nameOf = s.Resolver.KnownName
	}
	shown, err := s.describeWith(sub, nameOf)
	if err != nil {
		return err
	}
	shown.Secret, shown.Warnings = secret, append(shown.Warnings, warnings...)
	c.web.Response().Header().Set("ETag", shown.ETag)
	return c.answer(status, shown)
}

func (s *server) getSubscription(c *call) error {
	sub, err := s.find(c)
	if err != nil {
		return err
	}
	return s.show(c, sub)
}

func (s *server) listSubscriptions(c *call) (err error) {
	param := func(name string) string { return strings.TrimSpace(c.web.QueryParam(name)) }
	query := lifecycle.Query{Owner: c.owner, Text: normalizeName(param("q")), State: strings.ToLower(param("state")), Sort: param("sort")}
	if query.Cursor, query.Limit, err = c.page(); err != nil {
		return err
	}
	if err := query.Check(); err != nil {
		return invalid("%v", err)
	}
	page, err := s.Lifecycle.List(c.context(), query)
	if err != nil {
		return err
	}
	return answerPage(c, page, s.describe)
}

// namesOf returns what is known, without the network, of a subscription's owner and its first accounts.
func (s *server) namesOf(sub *subscription.Subscription, nameOf func(did string) identity.Name) map[string]identity.Name {
	names := map[string]identity.Name{}
	if sub.Owner != subscription.Admin {
		names[sub.Owner] = s.Resolver.CachedName(sub.Owner)
	}
	for _, did := range accountsIn(sub.Filters) {
		if len(names) == maxShownAccounts {
			break
		}
		if flawOfDID(did) == "" {
			names[did] = nameOf(did)
		}
	}
	if sub.Accounts == nil {
		return names
	}
	for _, h := range sub.Accounts.Handles {
		if name, shown := names[h.DID]; shown && name == (identity.Name{}) {
			names[h.DID] = identity.Name{Found: true, Handle: h.Handle}
		}
	}
	for _, did := range sub.Accounts.Unknown {
		if !names[did].Found && !s.Resolver.HasDocument(did) {
			names[did] = identity.Name{NotFound: true}
		}
	}
	return names
}

// addHandle adds an account's handle, if that is known without the network.
func (s *server) addHandle(handles map[string]string, did string) {
	if did == "" || len(handles) >= maxShownAccounts {
		return
	}
	if name := s.Resolver.CachedName(did); name.Handle != "" {
		handles[did] = name.Handle
	}
}

func (s *server) addHandleOfEvent(handles map[string]string, event []byte) {
	s.addHandle(handles, gjson.GetBytes(event, "did").Str)
}
