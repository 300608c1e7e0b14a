package subscription

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

// These errors come from [Registry.Find].
var (
	ErrNotFound  = errors.New("no such subscription")
	ErrAmbiguous = errors.New("several owners have a subscription of that name")
)

// A Registry finds subscriptions by number, id, name or owner, and by the events that they match.
// It keeps them packed, so two calls may return two copies of one. It is safe for concurrent use.
type Registry struct {
	Index match.Index // of the subscriptions that take live events, by Number
	Sets  *sets.Catalog

	guestsBudget *Budget

	mu             sync.RWMutex
	budgets        map[budgetKey]*Budget
	byID           map[string]uint64
	byName         map[ownedName]uint64
	byOwner        map[string][]uint64        // ascending
	all            []uint64                   // ascending
	packed         []*packed                  // in the order of all
	setUsers       map[uint32]map[uint64]bool // by set
	withAlertURL   map[uint64]bool
	withLabelers   map[uint64]bool
	byState        map[wire.State]int
	unnamedReaders map[uint64]bool
	unnamedHistory []uint64     // replaced and never edited, since callers keep it
	scratch        Subscription // It saves packLocked an allocation.

	// recent saves unpacking a busy subscription for each of its events. Its place there is its number modulo the
	// size. It is written with mu held for reading too.
	recent [recentSize]atomic.Pointer[Subscription]
}

const recentSize = 1024

type ownedName struct{ owner, name string }

// NewRegistry returns an empty Registry.
func NewRegistry() *Registry {
	r := &Registry{
		withAlertURL: map[uint64]bool{}, withLabelers: map[uint64]bool{}, byState: map[wire.State]int{},
		Sets: sets.NewCatalog(), setUsers: map[uint32]map[uint64]bool{},
		guestsBudget: newGuestsBudget(), budgets: map[budgetKey]*Budget{},
		byID: map[string]uint64{}, byName: map[ownedName]uint64{}, byOwner: map[string][]uint64{}, unnamedReaders: map[uint64]bool{},
	}
	r.Index.Members = r.Sets
	return r
}

// Replace puts after in the place of before. before is nil for a new subscription, whose Number must be the
// highest so far, and after is nil for a deleted one. The sets that after names must be in Sets.
// Only the engine calls it.
func (r *Registry) Replace(before, after *Subscription) {
	r.replaceInTables(before, after)
	switch {
	case after == nil:
		r.Index.Delete(before.Number)
	case !after.Live():
		r.Index.Delete(after.Number)
	case before == nil || before.Compiled != after.Compiled || before.Guest != after.Guest || !before.Live():
		r.Index.Put(after.Number, after.MatcherWithinBudget())
	}
}

func (r *Registry) replaceInTables(before, after *Subscription) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if after != nil {
		after.binding = r.bind(after)
	}
	r.replaceSetUserLocked(before, after)
	if before != nil {
		r.byState[before.State]--
		delete(r.withAlertURL, before.Number)
		delete(r.withLabelers, before.Number)
	}
	if after != nil {
		if r.byState[after.State]++; after.AlertURL != "" {
			r.withAlertURL[after.Number] = true
		}
		for range after.Labelers() {
			r.withLabelers[after.Number] = true
		}
	}
	if before.hasHistoryOfUnnamedAccounts() {
		r.unnamedHistory = slices.DeleteFunc(slices.Clone(r.unnamedHistory), func(n uint64) bool { return n == before.Number })
	}
	if after.hasHistoryOfUnnamedAccounts() {
		r.unnamedHistory = append(slices.Clip(r.unnamedHistory), after.Number)
	}
	if after.readsUnnamedAccounts() {
		r.unnamedReaders[after.Number] = true
	} else if before != nil {
		delete(r.unnamedReaders, before.Number)
	}
	if before == nil {
		r.all, r.packed = append(r.all, after.Number), append(r.packed, nil)
		r.byOwner[after.Owner] = append(r.byOwner[after.Owner], after.Number)
	} else {
		delete(r.byName, ownedName{before.Owner, before.Name})
	}
	if after != nil {
		i, _ := slices.BinarySearch(r.all, after.Number)
		r.packed[i], r.byID[after.ID] = r.packLocked(after), after.Number
		r.recent[after.Number%recentSize].Store(after)
		if after.Name != "" {
			r.byName[ownedName{after.Owner, after.Name}] = after.Number
		}
		return
	}
	i, _ := slices.BinarySearch(r.all, before.Number)
	r.all, r.packed = slices.Delete(r.all, i, i+1), slices.Delete(r.packed, i, i+1)
	r.recent[before.Number%recentSize].Store(nil)
	delete(r.byID, before.ID)
	r.byOwner[before.Owner] = without(r.byOwner[before.Owner], before.Number)
	if len(r.byOwner[before.Owner]) == 0 {
		delete(r.byOwner, before.Owner)
		delete(r.budgets, budgetKey{before.Owner, true})
		delete(r.budgets, budgetKey{before.Owner, false})
	}
}

// neighboursLocked returns the few subscriptions that the owner of s made just before it, newest first.
func (r *Registry) neighboursLocked(s *Subscription) []*packed {
	const few = 4
	owned, neighbours := r.byOwner[s.Owner], make([]*packed, 0, few)
	end, _ := slices.BinarySearch(owned, s.Number)
	for _, number := range slices.Backward(owned[max(end-few, 0):end]) {
		neighbours = append(neighbours, r.packedLocked(number))
	}
	return neighbours
}

func (r *Registry) packedLocked(number uint64) *packed {
	if i, found := slices.BinarySearch(r.all, number); found {
		return r.packed[i]
	}
	return nil
}

// byNumberLocked returns nil if there is no such subscription, as for the number 0.
func (r *Registry) byNumberLocked(number uint64) *Subscription {
	recent := &r.recent[number%recentSize]
	if s := recent.Load(); s != nil && s.Number == number {
		return s
	}
	found := r.packedLocked(number)
	if found == nil {
		return nil
	}
	s := found.unpack(number)
	recent.Store(s)
	return s
}

func without(sorted []uint64, n uint64) []uint64 {
	i, _ := slices.BinarySearch(sorted, n)
	return slices.Delete(sorted, i, i+1)
}

// ReadingUnnamedAccounts lists the subscriptions that take live commits through a filter without dids or didsIn.
func (r *Registry) ReadingUnnamedAccounts() []uint64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Keys(r.unnamedReaders))
}

// AnyReadsUnnamedAccounts reports whether ReadingUnnamedAccounts would list any, without making the list.
func (r *Registry) AnyReadsUnnamedAccounts() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.unnamedReaders) > 0
}

// WithHistoryOfUnnamedAccounts lists the subscriptions that ReadingUnnamedAccounts does and that have a backfill.
// Any account's sync event may concern them.
func (r *Registry) WithHistoryOfUnnamedAccounts() []uint64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.unnamedHistory
}

// ByNumber returns nil if there is no such subscription.
func (r *Registry) ByNumber(number uint64) *Subscription {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byNumberLocked(number)
}

// ByID returns nil if there is no such subscription.
func (r *Registry) ByID(id string) *Subscription {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byNumberLocked(r.byID[id])
}

// ByName returns nil if the owner has no subscription of that name.
func (r *Registry) ByName(owner, name string) *Subscription {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byNumberLocked(r.byName[ownedName{owner, name}])
}

// Find looks among an owner's subscriptions. Admin finds anyone's, and by name prefers its own.
func (r *Registry) Find(owner, idOrName string) (*Subscription, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if s := r.byNumberLocked(r.byID[idOrName]); s != nil && (owner == Admin || s.Owner == owner) {
		return s, nil
	}
	found := r.byNumberLocked(r.byName[ownedName{owner, idOrName}])
	if found == nil && owner == Admin {
		for other := range r.byOwner {
			if s := r.byNumberLocked(r.byName[ownedName{other, idOrName}]); s != nil {
				if found != nil {
					return nil, ErrAmbiguous
				}
				found = s
			}
		}
	}
	if found == nil {
		return nil, ErrNotFound
	}
	return found, nil
}

// Owned returns an owner's subscriptions, oldest first.
func (r *Registry) Owned(owner string) []*Subscription {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byNumbersLocked(r.byOwner[owner])
}

// All yields every subscription, oldest first. It sees some of the changes that are made meanwhile.
func (r *Registry) All() iter.Seq[*Subscription] { return r.Visible(Admin) }

// Page returns up to limit of an owner's subscriptions whose numbers are above after, and reports whether more
// follow. Admin is given everyone's.
func (r *Registry) Page(owner string, after uint64, limit int) (page []*Subscription, more bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	numbers := r.visibleLocked(owner)
	first, _ := slices.BinarySearch(numbers, after+1)
	numbers = numbers[first:]
	return r.byNumbersLocked(numbers[:min(limit, len(numbers))]), len(numbers) > limit
}

// Visible yields all that Page would, and holds the lock for only one page at a time.
func (r *Registry) Visible(owner string) iter.Seq[*Subscription] {
	return func(yield func(*Subscription) bool) {
		for after, more := uint64(0), true; more; {
			var page []*Subscription
			page, more = r.Page(owner, after, 100)
			for _, s := range page {
				if after = s.Number; !yield(s) {
					return
				}
			}
		}
	}
}

// AllWithoutFilters is like All but far quicker, since it leaves out Filters and yields copies that need no allocation.
func (r *Registry) AllWithoutFilters() iter.Seq[Subscription] {
	return func(yield func(Subscription) bool) {
		r.mu.RLock()
		numbers, packed := slices.Clone(r.all), slices.Clone(r.packed)
		r.mu.RUnlock()
		for i, number := range numbers {
			if !yield(packed[i].withoutFilters(number)) {
				return
			}
		}
	}
}

// Count counts what Visible would yield.
func (r *Registry) Count(owner string) int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.visibleLocked(owner))
}

func (r *Registry) visibleLocked(owner string) []uint64 {
	if owner == Admin {
		return r.all
	}
	return r.byOwner[owner]
}

// WithAlertURL returns the subscriptions that have an alert URL, in no order.
func (r *Registry) WithAlertURL() []*Subscription {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byNumbersLocked(slices.Collect(maps.Keys(r.withAlertURL)))
}

// WithLabelers returns the subscriptions that have any Labelers, oldest first.
func (r *Registry) WithLabelers() []*Subscription {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byNumbersLocked(slices.Sorted(maps.Keys(r.withLabelers)))
}

// CountByState counts the subscriptions in each state.
func (r *Registry) CountByState() map[wire.State]int {
	counts := map[wire.State]int{wire.Active: 0, wire.Paused: 0, wire.Disabled: 0, wire.Unconfirmed: 0, wire.Done: 0}
	r.mu.RLock()
	defer r.mu.RUnlock()
	maps.Copy(counts, r.byState)
	return counts
}

// Len counts the subscriptions.
func (r *Registry) Len() int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.all)
}

func (r *Registry) byNumbersLocked(numbers []uint64) []*Subscription {
	found := make([]*Subscription, len(numbers))
	for i, number := range numbers {
		found[i] = r.packedLocked(number).unpack(number)
	}
	return found
}
