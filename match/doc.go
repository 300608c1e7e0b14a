// Package match decides which subscriptions want an event.
//
// Compile checks one subscription's filters and makes a Set. An Index holds many sets and files each
// filter under its most selective field: its accounts, else its subjects, keywords or labels, else
// its collections. An event is looked up under the same keys, and only the filters found there are
// tried, so its cost follows the filters that concern it and not the number of subscriptions. The
// index only proposes: the verdict always comes from the code that Set.Match runs too.
//
// Verifying a commit costs far more than reading it, so there are three questions, cheapest first.
// Wants needs only the envelope, WantsRecord looks at a record that nobody has verified, and Match
// decides on verified bytes. The first two may say yes in vain, but never no to what Match would
// deliver. A record is read once for each question, however many filters look at it.
//
// The package keeps no history. A Hit says what its caller must remember in order to deliver a
// record's later update or delete, and its author's account markers.
package match
