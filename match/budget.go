package match

import "time"

// A Budget limits the time that where expressions may take. Several sets may share one, and it must
// be safe for concurrent use.
type Budget interface {
	// Available is called before each expression, which is run only if it returns true.
	Available() bool
	// Spend is called after each expression that was run, with the time that it took.
	Spend(time.Duration)
}

// WithBudget returns a Set that shares the filters, members and WhereErrors of s, and runs its expressions
// only while b is available. An expression that is not run counts as true, and makes the Hit Undecided.
// Filters without where never use the budget. A nil b is no limit.
func (s *Set) WithBudget(b Budget) *Set {
	limited := *s
	limited.budget = b
	return &limited
}
