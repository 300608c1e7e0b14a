package lifecycle

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

// failing is what a list may ask for beside the states.
const failing = "failing"

var (
	listStates = []string{string(wire.Active), string(wire.Paused), string(wire.Disabled), string(wire.Unconfirmed), string(wire.Done), failing}
	listSorts  = []string{"created", "name", "queued", "lastMatch"}
)

// A Query selects and orders an owner's subscriptions, or for the admin everyone's.
type Query struct {
	Owner  string
	Text   string // It must be in the name, URL or id, in any case.
	State  string // one of listStates, or empty for any
	Sort   string // one of listSorts, perhaps after "-"; empty is created
	Cursor string
	Limit  int
}

// Check returns an error that begins with the parameter at fault.
func (q Query) Check() error {
	if q.State != "" && !slices.Contains(listStates, q.State) {
		return fmt.Errorf("state: must be one of %s", strings.Join(listStates, ", "))
	}
	if q.Sort != "" && !slices.Contains(listSorts, strings.TrimPrefix(q.Sort, "-")) {
		return fmt.Errorf(`sort: must be one of %s, with "-" in front to reverse it`, strings.Join(listSorts, ", "))
	}
	return nil
}

// A Page is part of what a Query selects.
type Page struct {
	Subscriptions []*subscription.Subscription
	Total         int    // on all the pages
	Cursor        string // empty on the last page
}

// A sortKey is a subscription's place in an order. A cursor holds one, so a page can follow a subscription that is gone.
type sortKey struct {
	value  uint64
	name   string
	number uint64
}

func (k sortKey) compare(other sortKey) int {
	return cmp.Or(cmp.Compare(k.value, other.value), strings.Compare(k.name, other.name), cmp.Compare(k.number, other.number))
}

// cursor is just the number in the order of creation.
func (k sortKey) cursor() string {
	if k.value == 0 && k.name == "" {
		return formatCursor(k.number)
	}
	return fmt.Sprintf("%d.%d.%s", k.number, k.value, base64.RawURLEncoding.EncodeToString([]byte(k.name)))
}

func parseSortKey(cursor string) (k sortKey, err error) {
	number, rest, sorted := strings.Cut(cursor, ".")
	if k.number, err = parseCursor(number); err != nil || !sorted {
		return k, err
	}
	value, encoded, _ := strings.Cut(rest, ".")
	name, nameErr := base64.RawURLEncoding.DecodeString(encoded)
	if k.value, err = strconv.ParseUint(value, 10, 64); err != nil || nameErr != nil {
		return k, ErrBadCursor
	}
	k.name = string(name)
	return k, nil
}

func (m *Manager) sortKeyOf(s *subscription.Subscription, sort string) sortKey {
	k := sortKey{number: s.Number}
	switch sort {
	case "name":
		if k.name = strings.ToLower(s.Name); s.Name == "" {
			k.value = 1 // Those without a name come last.
		}
	case "queued":
		k.value, _ = m.opts.DB.Backlog(s.Number)
	case "lastMatch":
		_, last := m.opts.DB.Backlog(s.Number)
		k.value = uint64(max(last.UnixMilli(), 0))
	}
	return k
}

// List keeps no index, so that a subscription costs no memory for it. Any but the plain order takes one pass over
// the owner's subscriptions, which holds no lock for long and keeps at most two pages in memory.
func (m *Manager) List(ctx context.Context, q Query) (page Page, err error) {
	after, err := parseSortKey(q.Cursor)
	if err != nil {
		return page, err
	}
	sort, reversed := strings.CutPrefix(cmp.Or(q.Sort, "created"), "-")
	if q.Text == "" && q.State == "" && sort == "created" && !reversed {
		var more bool
		if page.Subscriptions, more = m.opts.Registry.Page(q.Owner, after.number, q.Limit); more {
			page.Cursor = formatCursor(page.Subscriptions[q.Limit-1].Number)
		}
		page.Total = m.opts.Registry.Count(q.Owner)
		return page, nil
	}

	compare := sortKey.compare
	if reversed {
		compare = func(a, b sortKey) int { return b.compare(a) }
	}
	type row struct {
		sortKey
		sub *subscription.Subscription
	}
	var rows []row
	var more bool
	keepFirst := func() {
		slices.SortFunc(rows, func(a, b row) int { return compare(a.sortKey, b.sortKey) })
		rows, more = rows[:min(len(rows), q.Limit)], more || len(rows) > q.Limit
	}
	selects := m.selector(q)
	for s := range m.opts.Registry.Visible(q.Owner) {
		if ctx.Err() != nil {
			break // The caller has gone.
		}
		if !selects(s) {
			continue
		}
		page.Total++
		if k := m.sortKeyOf(s, sort); (q.Cursor == "" || compare(k, after) > 0) && (!more || compare(k, rows[q.Limit-1].sortKey) < 0) {
			if rows = append(rows, row{k, s}); len(rows) == 2*q.Limit {
				keepFirst()
			}
		}
	}
	keepFirst()
	for _, r := range rows {
		page.Subscriptions = append(page.Subscriptions, r.sub)
	}
	if more {
		page.Cursor = rows[q.Limit-1].cursor()
	}
	return page, nil
}

func (m *Manager) selector(q Query) func(*subscription.Subscription) bool {
	text, inState := strings.ToLower(q.Text), func(s *subscription.Subscription) bool { return q.State == "" || string(s.State) == q.State }
	if q.State == failing {
		ids := m.opts.Dispatcher.Failing()
		inState = func(s *subscription.Subscription) bool { return s.State == wire.Disabled || ids[s.ID] }
	}
	hasText := func(field string) bool { return strings.Contains(strings.ToLower(field), text) }
	return func(s *subscription.Subscription) bool {
		return inState(s) && (text == "" || hasText(s.Name) || hasText(s.URL) || strings.Contains(s.ID, text))
	}
}
