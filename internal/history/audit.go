package history

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/pds"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/engine"
)

// An audit follows an upstream gap. It asks each named account's PDS for its rev, to find the accounts that
// committed during the gap.

// auditRounds adds up to about an hour of waits. If an account is still unreachable then, its next commit shows its gap.
const auditRounds = 12

// auditOwner gives audits slots of their own at each PDS.
const auditOwner = "audit"

func (s *service) runAudits(ctx context.Context) error {
	for ctx.Err() == nil {
		audit, err := s.DB.UnfinishedAudit()
		if err != nil {
			return err
		}
		if audit == "" {
			select {
			case <-ctx.Done():
			case <-s.Engine.AuditDue():
			}
		} else if s.audit(ctx) {
			if err := s.DB.FinishAudit(audit); err != nil {
				return err
			}
		}
	}
	return nil
}

// audit reports false if it stopped early, because ctx ended or another audit was requested.
func (s *service) audit(ctx context.Context) (finished bool) {
	named := map[string]bool{}
	for sub := range s.Registry.All() {
		for did := range sub.NamedAccounts() {
			named[did] = true
		}
	}
	unchecked := s.auditAccounts(ctx, slices.AppendSeq(s.Registry.Sets.Repositories(), maps.Keys(named)))
	unchecked = append(unchecked, s.auditMembers(ctx)...)
	for round := 1; ; round++ {
		if len(unchecked) == 0 || round == auditRounds {
			return ctx.Err() == nil
		}
		select {
		case <-time.After(backoff.Wait(round, time.Second, time.Hour)):
		case <-s.Engine.AuditDue():
			return false
		case <-ctx.Done():
			return false
		}
		unchecked = s.auditAccounts(ctx, unchecked)
	}
}

// auditMembers goes through the sets a page at a time, and returns the first of the members that could not be checked.
func (s *service) auditMembers(ctx context.Context) (failed []string) {
	const page, maxFailed = 1000, 10_000
	for _, set := range s.Registry.Sets.All() {
		for after := ""; ctx.Err() == nil; {
			members, _ := s.DB.Members(set.ID, after, page) // A failing database stops hookd.
			if len(members) == 0 {
				break
			}
			after, failed = members[len(members)-1], append(failed, s.auditAccounts(ctx, members)...)
			failed = failed[:min(len(failed), maxFailed)]
		}
	}
	return failed
}

// auditAccounts returns the accounts that could not be checked.
func (s *service) auditAccounts(ctx context.Context, dids []string) (failed []string) {
	var group errgroup.Group
	var mu sync.Mutex
	group.SetLimit(maxWorkers)
	for _, did := range dids {
		group.Go(func() error {
			err := s.auditAccount(ctx, did)
			if _, absent := errors.AsType[pds.AbsentError](err); err != nil && !absent && !errors.Is(err, identity.ErrNotFound) {
				mu.Lock()
				defer mu.Unlock()
				failed = append(failed, did)
			}
			return nil
		})
	}
	_ = group.Wait()
	return failed
}

func (s *service) auditAccount(ctx context.Context, did string) error {
	if ctx.Err() != nil || !s.Registry.Named([]byte(did)) {
		return ctx.Err()
	}
	head, err := s.DB.Head(did)
	if err != nil {
		return err
	}
	id, err := s.Resolver.Resolve(ctx, did, true)
	if err != nil {
		return err
	}
	rev, err := s.pds.LatestRev(ctx, auditOwner, id)
	if err != nil || rev <= head.Rev {
		return err
	}
	switch age := time.Since(syntax.TIDTime(rev)); {
	case age < -engine.ClockSkew:
		return errors.New("getLatestCommit gave a rev from the future")
	case age < time.Minute:
		if err := s.waitForLiveCommit(ctx, did, rev); err != nil {
			return err
		}
	}
	return s.Engine.ApplyAudit(did, head, rev)
}
