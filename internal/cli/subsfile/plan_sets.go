package subsfile

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/wire"
)

// planSet has the server look up a set's handles, and then compares DIDs. A set may be far larger than one call.
func (p *planner) planSet(ctx context.Context, s set) (err error) {
	p.wantedSets[s.name] = true
	ref := p.api.Set(s.name)
	ref.AcceptHandleChanges = p.AcceptHandleChanges
	var accounts, dids, handles, members []string
	handleLines := lines{"": s.line}
	for _, m := range s.members {
		if accounts = append(accounts, m.account); syntax.IsDID(m.account) {
			dids = append(dids, m.account)
		} else {
			handleLines[fmt.Sprintf("members[%d]", len(handles))] = m.line
			handles = append(handles, m.account)
		}
	}
	if p.storedSets[s.name] {
		if members, err = ref.Members(ctx); err != nil {
			return err
		}
	}
	var check wire.SetCheck
	if len(handles) > 0 {
		if !client.ReplacesInOneCall(len(members), accounts) {
			p.add(s.line, "sets.%s: it is too large to have handles; give DIDs", s.name)
			return nil
		}
		check, err = ref.Check(ctx, handles)
	}
	if refusal := refusalOfFile(err); refusal != nil {
		p.add(handleLines.of(refusal.Field), "sets.%s: %s", s.name, strings.TrimPrefix(refusal.Message, refusal.Field+": "))
		return nil
	} else if err != nil {
		return fmt.Errorf("check the set %s: %w", s.name, err)
	}
	dids = slices.Compact(slices.Sorted(slices.Values(append(dids, check.Members...))))
	step := Step{Action: Update, Kind: kindSet, Name: s.name, Added: len(client.Without(dids, members)), Removed: len(client.Without(members, dids))}
	if !p.storedSets[s.name] {
		step.Action = Create
	} else if step.Added+step.Removed == 0 {
		step.Action = Keep
	}
	if step.Action != Keep || check.NewHandles {
		step.run = func(ctx context.Context, _ *Step) error {
			_, err := ref.Put(ctx, accounts)
			return err
		}
	}
	p.Steps = append(p.Steps, step)
	return nil
}
