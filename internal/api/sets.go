package api

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/subscription/lifecycle"
	"github.com/hookd/hookd/internal/wire"
)

// These handlers serve the sets that an owner fills, which filters name as set:NAME. Each caller sees only its own.

func (c *call) setOwner() engine.Owner { return engine.Owner{Name: c.owner, Guest: c.guest} }

// setName returns the name from the path, the query or an XRPC call's body.
func (c *call) setName(inBody string) (string, error) {
	typed := cmp.Or(c.id, inBody)
	if typed == "" {
		return "", invalid("name: required: the set's name")
	}
	name, err := sets.OwnName(typed)
	if err != nil {
		return "", invalid("name: %v", err)
	}
	if other, _ := sets.OwnName(inBody); inBody != "" && other != name {
		return "", invalid("name: the body names another set; give it once")
	}
	return name, nil
}

func (s *server) ownSet(c *call, name string) *sets.Set {
	return s.Registry.Sets.ByName(sets.Name{Kind: sets.Own, Account: c.owner, Value: name})
}

func (s *server) findSet(c *call) (*sets.Set, error) {
	name, err := c.setName("")
	if err != nil {
		return nil, err
	}
	if set := s.ownSet(c, name); set != nil {
		return set, nil
	}
	return nil, engine.ErrNoSuchSet
}

func (s *server) describeSet(set *sets.Set) wire.Set {
	return wire.Set{Name: set.Name.Value, Count: set.Count, Subscriptions: len(s.Registry.SetUsers(set.ID)), CreatedAt: wire.Time(set.CreatedAt)}
}

func (s *server) showSet(c *call, status int, name string) error {
	set := s.ownSet(c, name)
	if set == nil { // Another call has just deleted it.
		return engine.ErrNoSuchSet
	}
	return c.answer(status, s.describeSet(set))
}

// A setPut is a PUT of a set, checked and with its handles looked up.
type setPut struct {
	name          string
	members       []string
	handles       map[string]string // These are to be remembered.
	hasNewHandles bool
}

func (s *server) prepareSet(c *call) (put setPut, err error) {
	var request wire.PutSetRequest
	if _, err := c.read(&request, nil); err != nil {
		return put, err
	}
	if put.name, err = c.setName(request.Name); err != nil {
		return put, err
	}
	if put.members = request.Members; put.members == nil {
		return put, invalid(`members: required, such as ["alice.example"], or [] for none`)
	}
	lookups, err := s.resolveAccounts(c, accountList{"members", put.members})
	if err != nil {
		return put, err
	}
	var led map[string]string
	if set := s.ownSet(c, put.name); set != nil {
		led = set.KnownHandles()
	}
	put.handles = map[string]string{}
	for _, l := range lookups {
		if before := led[l.account]; before != "" && before != l.did && !request.AcceptHandleChanges {
			return put, handleChanged(l, before)
		}
		put.handles[l.account], put.hasNewHandles = l.did, put.hasNewHandles || led[l.account] != l.did
	}
	sorted := slices.Sorted(slices.Values(put.members))
	for handle, did := range led {
		if _, stays := slices.BinarySearch(sorted, did); stays && put.handles[handle] == "" && len(put.handles) < wire.MaxLookups {
			put.handles[handle] = did
		}
	}
	return put, nil
}

func (s *server) putSet(c *call) error {
	put, err := s.prepareSet(c)
	if err != nil {
		return err
	}
	name := put.name
	release, err := s.lockGuest(c, nil)
	if err != nil {
		return err
	}
	defer release()
	if limit := c.maxOwnSets(); s.ownSet(c, name) == nil && len(s.Registry.Sets.OwnedBy(c.owner)) >= limit {
		return overQuota("you may make %d sets; delete one first", limit)
	}
	created, err := s.Engine.PutSet(c.setOwner(), name, put.members)
	if err == nil {
		err = s.Engine.RememberHandles(c.setOwner(), name, put.handles)
	}
	switch {
	case err != nil:
		return err
	case created:
		return s.showSet(c, http.StatusCreated, name)
	}
	return s.showSet(c, http.StatusOK, name)
}

func (c *call) maxOwnSets() int {
	if c.guest {
		return maxGuestSets
	}
	return maxSetsPerOwner
}

func (s *server) updateSet(c *call) error {
	var request wire.UpdateSetRequest
	if _, err := c.read(&request, nil); err != nil {
		return err
	}
	name, err := c.setName(request.Name)
	if err != nil {
		return err
	}
	if count := len(request.Add) + len(request.Remove); count > wire.MaxListLength {
		return invalid("add and remove: %d accounts, and one call may have %d in all; send the rest in another", count, wire.MaxListLength)
	}
	if s.ownSet(c, name) == nil {
		return engine.ErrNoSuchSet
	}
	if _, err := s.resolveAccounts(c, accountList{"add", request.Add}, accountList{"remove", request.Remove}); err != nil {
		return err
	}
	slices.Sort(request.Add)
	for i, did := range request.Remove {
		if _, both := slices.BinarySearch(request.Add, did); both {
			return invalid("remove[%d]: %s is in add too", i, did)
		}
	}
	release, err := s.lockGuest(c, nil)
	if err != nil {
		return err
	}
	defer release()
	if err := s.Engine.UpdateSet(c.setOwner(), name, request.Add, request.Remove); err != nil {
		return err
	}
	return s.showSet(c, http.StatusOK, name)
}

type accountList struct {
	field    string
	accounts []string
}

// resolveAccounts replaces each account, however it is spelt, by its DID.
func (s *server) resolveAccounts(c *call, lists ...accountList) ([]*lookup, error) {
	d := &filterDraft{byName: map[lookupName]*lookup{}}
	for _, list := range lists {
		for i, typed := range list.accounts {
			account, err := syntax.Account(typed)
			if err != nil {
				return nil, invalid("%s[%d]: %v", list.field, i, err)
			}
			if list.accounts[i] = account; !syntax.IsDID(account) {
				d.addLookup(&list.accounts[i], fmt.Sprintf("%s[%d]", list.field, i), false)
			}
		}
	}
	return d.lookups, s.fillLookups(c, lists[0].field, d.lookups)
}

func (s *server) getSet(c *call) error {
	set, err := s.findSet(c)
	if err != nil {
		return err
	}
	return c.answer(http.StatusOK, s.describeSet(set))
}

func (s *server) listSets(c *call) error {
	cursor, limit, err := c.page()
	if err != nil {
		return err
	}
	owned := slices.DeleteFunc(s.Registry.Sets.OwnedBy(c.owner), func(set *sets.Set) bool { return set.Name.Value <= cursor })
	slices.SortFunc(owned, func(a, b *sets.Set) int { return strings.Compare(a.Name.Value, b.Name.Value) })
	list := wire.SetList{Sets: []wire.Set{}}
	if len(owned) > limit {
		owned, list.Cursor = owned[:limit], owned[limit-1].Name.Value
	}
	for _, set := range owned {
		list.Sets = append(list.Sets, s.describeSet(set))
	}
	return c.answer(http.StatusOK, list)
}

func (s *server) listSetMembers(c *call) error {
	set, err := s.findSet(c)
	if err != nil {
		return err
	}
	cursor, limit, err := c.page()
	if err != nil {
		return err
	}
	if cursor != "" && !syntax.IsDID(cursor) {
		return lifecycle.ErrBadCursor
	}
	members, err := s.DB.Members(set.ID, cursor, limit+1) // One more shows whether another page follows.
	if err != nil {
		return err
	}
	list := wire.MemberList{Members: append([]string{}, members...), Handles: map[string]string{}}
	if len(members) > limit {
		list.Members, list.Cursor = members[:limit], members[limit-1]
	}
	for _, did := range list.Members {
		s.addHandle(list.Handles, did)
	}
	return c.answer(http.StatusOK, list)
}

func (s *server) deleteSet(c *call) error {
	var ref wire.SetRef
	if _, err := c.read(&ref, nil); err != nil {
		return err
	}
	name, err := c.setName(ref.Name)
	if err != nil {
		return err
	}
	if err := s.Engine.DeleteSet(c.setOwner(), name); err != nil {
		return err
	}
	return c.answerNoContent()
}
