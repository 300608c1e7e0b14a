// Package match decides which subscriptions want an event.
//
// [Compile] checks one subscription's filters and makes a [Set], in which each filter is a rule. An
// [Index] holds many sets, and stores each rule under its most selective field: its accounts, else its
// subjects, keywords, domains or labels, else its collections. An event is looked up under the same keys,
// and only the rules found there are evaluated. Its cost thus depends on the filters that concern it, and
// not on the number of subscriptions. The index only finds candidates: whether a rule matches is
// decided by the same code as in [Set.Match].
//
// Verifying a commit costs far more than reading it, so there are three questions, cheapest first.
// [Index.Wants] needs only the envelope: the account, the collection and the operation.
// [Index.WantsRecord] looks at a record that has not been verified, and [Index.Match] decides on
// verified bytes. The first two may accept an event that Match then refuses, but never the reverse.
// Each part of a record is read once for each question, however many filters look at it.
//
// The package remembers no events. A [Hit] says what its caller must remember in order to deliver a
// record's later update or delete, and its author's markers (identity, account and sync events).
//
// Nor does it hold the sets of accounts that a filter may name. [Set.WithMembers] gives each an id, under
// which its rules are stored, and [Members] is asked once for the ids of each account in an event.
//
// Only a where expression can be slow. [Set.WithBudget] lets the caller put off those of an owner who
// has used too much time.
//
// [CompileBody] compiles the expression of a custom format, which has the language and the bounds of a where.
//
// Index.mu is the only lock, and neither is a rule evaluated nor Members asked while it is locked.
package match
