package match

import (
	"fmt"
	"testing"
)

func TestSieveStaysSmallAndSharpAsKeysComeAndGo(t *testing.T) {
	const held, ever = 1000, 20_000
	var tb table
	postings := make([]posting, ever)
	key := func(i int) string { return fmt.Sprint("key", i) }
	for i := range ever {
		tb.add(key(i), &postings[i])
		if i >= held {
			tb.remove(key(i-held), &postings[i-held])
		}
	}

	passed := 0
	for i := range ever {
		if found := tb.find([]byte(key(i))); (found == &postings[i]) != (i >= ever-held) {
			t.Fatalf("key %d: found %v", i, found)
		}
		if tb.sieve.mayHold([]byte(key(ever + i))) {
			passed++
		}
	}
	if passed > ever/6 {
		t.Errorf("%d of %d absent keys got through", passed, ever)
	}
	if size := 8 * len(tb.sieve.words); size > 3*held {
		t.Errorf("%d bytes for %d keys", size, held)
	}
}
