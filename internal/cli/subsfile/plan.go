package subsfile

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/wire"
)

// Options say how far a file is to be followed.
type Options struct {
	Prune               bool // It deletes the caller's subscriptions and sets that the file lacks.
	AcceptHandleChanges bool
}

// An Action is what applying a file does to one subscription or set.
type Action string

// These are all the actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
	Keep   Action = "keep"
)

// A Step is about one subscription or set.
type Step struct {
	Action  Action   `json:"action"`
	Kind    string   `json:"kind"` // subscription or set
	Name    string   `json:"name"` // This is the id of a subscription that has no name.
	Fields  []string `json:"fields,omitempty"`
	Added   int      `json:"added,omitempty"`
	Removed int      `json:"removed,omitempty"`
	Secret  string   `json:"secret,omitempty"` // It was generated, and is not shown again.

	// Before and After are the subscription as it was and as Apply left it. Either may be nil.
	Before, After *wire.Subscription `json:"-"`

	run func(context.Context, *Step) error // It is nil if there is nothing to do.
}

const (
	kindSubscription = "subscription"
	kindSet          = "set"
)

// A Plan makes a server match a file. Sets are filled before subscriptions name them, and deleting comes last.
type Plan struct {
	Steps    []Step
	Warnings []string // Each has its line.
}

type planner struct {
	Plan
	Options
	report
	api        *client.Client
	stored     []wire.Subscription
	byRef      map[string]*wire.Subscription
	storedSets map[string]bool
	wanted     map[string]int  // This has the line of each subscription that the file keeps, by id and by name.
	wantedSets map[string]bool // The file lists these, or names them in a filter.
}

// NewPlan has the server check the whole file, and changes nothing. If the file is at fault, the error is a [Problems].
func NewPlan(ctx context.Context, api *client.Client, f *File, o Options) (*Plan, error) {
	p := &planner{
		Options: o, report: report{file: f.name}, api: api,
		byRef: map[string]*wire.Subscription{}, storedSets: map[string]bool{}, wanted: map[string]int{}, wantedSets: map[string]bool{},
	}
	err := p.readServer(ctx)
	for i := 0; i < len(f.sets) && err == nil; i++ {
		err = p.planSet(ctx, f.sets[i])
	}
	for i := 0; i < len(f.subscriptions) && err == nil; i++ {
		err = p.planSubscription(ctx, f.subscriptions[i])
	}
	if err = cmp.Or(err, p.err()); err != nil {
		return nil, err
	}
	if o.Prune {
		p.planPruning()
	}
	return &p.Plan, nil
}

func (p *planner) readServer(ctx context.Context) (err error) {
	if p.stored, _, err = p.api.OwnSubscriptions(ctx); err != nil {
		return err
	}
	for i, s := range p.stored {
		p.byRef[s.ID], p.byRef[s.Name] = &p.stored[i], &p.stored[i]
		composed := norm.NFC.String(s.Name)
		p.byRef[composed] = cmp.Or(p.byRef[composed], &p.stored[i])
	}
	all, err := p.api.Sets(ctx)
	for _, s := range all {
		p.storedSets[s.Name] = true
	}
	return err
}

// refusalOfFile returns the server's refusal if it is the file that has to change, and otherwise nil.
func refusalOfFile(err error) *client.Refusal {
	statuses := []int{http.StatusBadRequest, http.StatusForbidden, http.StatusConflict, http.StatusRequestEntityTooLarge}
	if refusal, ok := errors.AsType[*client.Refusal](err); ok && slices.Contains(statuses, refusal.Status) {
		return refusal
	}
	return nil
}

func (p *planner) planSubscription(ctx context.Context, s subscription) error {
	ref, before := s.ref(), p.count
	stored := cmp.Or(p.byRef[ref], p.byRef[norm.NFC.String(ref)])
	if stored != nil && s.request.ID == "" { // An editor may have saved an accent in another way.
		ref, s.request.Name = stored.Name, &stored.Name
	}
	if stored == nil && s.request.ID != "" {
		p.add(s.lines.of("id"), "id: you have no subscription with this id; to make one, give it a name in its place")
		return nil
	}
	used := s.ownSets()
	for _, name := range slices.Sorted(maps.Keys(used)) {
		if !p.storedSets[name] && !p.wantedSets[name] {
			p.add(s.lines.of(used[name]), "%s: there is no set named %s; list it under sets", used[name], name)
			continue
		}
		p.wantedSets[name] = true
	}
	request := p.requestFor(s, stored)
	if p.count > before {
		return nil
	}
	check, err := p.api.CheckSubscription(ctx, ref, request)
	if refusal := refusalOfFile(err); refusal != nil {
		p.add(s.lines.of(refusal.Field), "%v", refusal)
		return nil
	} else if err != nil {
		return fmt.Errorf("check %s: %w", ref, err)
	}
	for _, w := range check.Warnings {
		p.Warnings = append(p.Warnings, atLine(p.file, s.lines.of(w.Field), w.Field+": "+w.Message))
	}
	// The server may find two spellings of a name to be the same, and an id may be that of a name.
	for _, key := range []string{check.ID, check.Name} {
		if line := p.wanted[key]; line != 0 && key != "" {
			p.add(s.lines.of(""), "this is the same subscription as on line %d", line)
			return nil
		}
		p.wanted[key] = s.lines.of("")
	}
	p.Steps = append(p.Steps, p.stepFor(ref, request, check))
	return nil
}

// requestFor puts back the parts of URLs that an export has hidden.
func (p *planner) requestFor(s subscription, stored *wire.Subscription) client.Request {
	stored = cmp.Or(stored, &wire.Subscription{})
	reveal := func(field string, given *string, old string) *string {
		switch {
		case given == nil || !strings.Contains(*given, wire.Hidden) || *given == old:
			return given
		case strings.TrimSpace(*given) != render.MaskURL(old):
			p.add(s.lines.of(field), "%s: %s keeps the secret part of a stored URL, and no stored one fits; give the whole URL, perhaps as ${VAR}", field, wire.Hidden)
		}
		return &old
	}
	request := client.Request{SubscriptionRequest: s.request}
	request.URL, request.AlertURL = reveal("url", s.request.URL, stored.URL), reveal("alertUrl", s.request.AlertURL, stored.AlertURL)
	request.ID, request.AcceptHandleChanges = "", s.request.AcceptHandleChanges || p.AcceptHandleChanges
	for _, f := range s.request.Filters {
		encoded, _ := json.Marshal(f) // Encoding strings cannot fail.
		request.Filters = append(request.Filters, encoded)
	}
	if s.request.Backfill != nil {
		request.Backfill = &s.request.Backfill
	}
	return request
}

func (p *planner) stepFor(ref string, request client.Request, check wire.SubscriptionCheck) Step {
	step := Step{Action: Update, Kind: kindSubscription, Name: cmp.Or(check.Name, ref), Fields: check.Changes}
	api := p.api.IfMatch(check.ETag)
	if check.ID == "" {
		step.Action, api = Create, p.api.IfAbsent()
	} else if step.Before = p.byRef[check.ID]; len(check.Changes) == 0 {
		step.Action = Keep
	}
	if step.Action != Keep || check.NewHandles {
		step.run = func(ctx context.Context, step *Step) error {
			after, err := api.Put(ctx, ref, request)
			if step.After = &after; request.Secret == nil {
				step.Secret = after.Secret
			}
			return err
		}
	}
	return step
}

func (p *planner) planPruning() {
	for i, s := range p.stored {
		if p.wanted[s.ID] == 0 {
			p.Steps = append(p.Steps, Step{Action: Delete, Kind: kindSubscription, Name: cmp.Or(s.Name, s.ID), Before: &p.stored[i],
				run: func(ctx context.Context, _ *Step) error { return p.api.IfMatch(s.ETag).Subscription(s.ID).Delete(ctx) }})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.storedSets)) {
		if !p.wantedSets[name] {
			p.Steps = append(p.Steps, Step{Action: Delete, Kind: kindSet, Name: name,
				run: func(ctx context.Context, _ *Step) error { return p.api.Set(name).Delete(ctx) }})
		}
	}
}

// Apply takes the steps in order, and tells done of each. It stops at a failure, after which a new plan has the rest.
func (p *Plan) Apply(ctx context.Context, done func(Step)) error {
	for _, step := range p.Steps {
		if step.run != nil {
			if err := step.run(ctx, &step); err != nil {
				return fmt.Errorf("%s %s %s: %w", step.Action, step.Kind, syntax.Quote(step.Name), err)
			}
		}
		done(step)
	}
	return nil
}
