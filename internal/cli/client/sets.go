package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/wire"
)

// These limits on one call add to those of package wire.
const (
	maxReplacedCount = 100_000
	maxAccountBytes  = 2_000_000
)

// Sets lists the caller's sets.
func (c *Client) Sets(ctx context.Context) ([]wire.Set, error) {
	return collect(ctx, c, "/v1/sets", 0, func(p wire.SetList) ([]wire.Set, string) { return p.Sets, p.Cursor })
}

// A Set refers to one of the caller's sets, which may not exist. Its methods take any number of DIDs and handles,
// in normal form, and make as many calls as those need.
type Set struct {
	client *Client
	path   string

	AcceptHandleChanges bool // Put follows a handle that now leads to another account.
}

// Set refers to a set by its name.
func (c *Client) Set(name string) Set { return Set{client: c, path: "/v1/sets" + segment(name)} }

// Get describes the set.
func (s Set) Get(ctx context.Context) (wire.Set, error) {
	return call[wire.Set](ctx, s.client, http.MethodGet, s.path, nil)
}

// Members lists all its members, in order.
func (s Set) Members(ctx context.Context) ([]string, error) {
	return collect(ctx, s.client, s.path+"/members", 0, func(p wire.MemberList) ([]string, string) { return p.Members, p.Cursor })
}

// Delete removes the set.
func (s Set) Delete(ctx context.Context) error {
	_, err := call[struct{}](ctx, s.client, http.MethodDelete, s.path, nil)
	return err
}

// Add adds members.
func (s Set) Add(ctx context.Context, accounts []string) (wire.Set, error) {
	return s.update(ctx, accounts, "added", func(part []string) wire.UpdateSetRequest { return wire.UpdateSetRequest{Add: part} })
}

// Remove removes members.
func (s Set) Remove(ctx context.Context, accounts []string) (wire.Set, error) {
	return s.update(ctx, accounts, "removed", func(part []string) wire.UpdateSetRequest { return wire.UpdateSetRequest{Remove: part} })
}

func (s Set) update(ctx context.Context, accounts []string, verb string, request func([]string) wire.UpdateSetRequest) (wire.Set, error) {
	for done := 0; ; {
		part := accounts[done : done+fitInCall(accounts[done:], wire.MaxListLength)]
		set, err := call[wire.Set](ctx, s.client, http.MethodPost, s.path+"/members", request(part))
		if err != nil && done > 0 {
			return set, fmt.Errorf("%w; %d of %d accounts were %s before that, and it is safe to repeat the command", err, done, len(accounts), verb)
		}
		if done += len(part); err != nil || done == len(accounts) {
			return set, err
		}
	}
}

// fitInCall returns how many of the first accounts one call can take.
func fitInCall(accounts []string, limit int) int {
	var handles, size int
	for i, account := range accounts {
		if isHandle(account) {
			handles++
		}
		if size += len(account) + len(`"",`); i == limit || handles > wire.MaxLookups || size > maxAccountBytes {
			return i
		}
	}
	return len(accounts)
}

func isHandle(account string) bool { return !syntax.IsDID(account) }

// Put makes the set, or replaces its members. If one call cannot do that, it sends the differences, so that a member
// who is to stay never leaves.
func (s Set) Put(ctx context.Context, accounts []string) (wire.Set, error) {
	set, err := s.Get(ctx)
	if err != nil && StatusOf(err) != http.StatusNotFound {
		return set, err
	}
	first := fitInCall(accounts, wire.MaxPutMembers)
	if set.Count > maxReplacedCount || set.Count > 0 && first < len(accounts) {
		return s.putDifferences(ctx, accounts)
	}
	set, err = call[wire.Set](ctx, s.client, http.MethodPut, s.path, s.putRequest(accounts[:first]))
	if err != nil || first == len(accounts) {
		return set, err
	}
	set, err = s.Add(ctx, accounts[first:])
	return set, partlyPut(err)
}

func (s Set) putRequest(accounts []string) wire.PutSetRequest {
	return wire.PutSetRequest{Members: append([]string{}, accounts...), AcceptHandleChanges: s.AcceptHandleChanges}
}

// ReplacesInOneCall reports whether Put needs just one call to give these accounts to a set that has count members.
func ReplacesInOneCall(count int, accounts []string) bool {
	return count <= maxReplacedCount && fitInCall(accounts, wire.MaxPutMembers) == len(accounts)
}

// Check looks up as many accounts as one call takes, and changes nothing.
func (s Set) Check(ctx context.Context, accounts []string) (wire.SetCheck, error) {
	return call[wire.SetCheck](ctx, s.client, http.MethodPut, s.path+"/check", s.putRequest(accounts))
}

func (s Set) putDifferences(ctx context.Context, accounts []string) (set wire.Set, err error) {
	if slices.ContainsFunc(accounts, isHandle) {
		return set, errors.New("this is too large for one call, and handles cannot be compared with the present members; give DIDs, or use add and remove")
	}
	members, err := s.Members(ctx)
	if err != nil {
		return set, err
	}
	if set, err = s.Remove(ctx, Without(members, accounts)); err != nil {
		return set, err
	}
	set, err = s.Add(ctx, Without(accounts, members))
	return set, partlyPut(err)
}

func partlyPut(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the set has only some of these members: %w", err)
}

// Without returns the accounts that are not unwanted.
func Without(accounts, unwanted []string) []string {
	unwanted = slices.Sorted(slices.Values(unwanted))
	return slices.DeleteFunc(slices.Clone(accounts), func(account string) bool {
		_, found := slices.BinarySearch(unwanted, account)
		return found
	})
}
