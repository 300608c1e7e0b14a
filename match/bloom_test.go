package match

import (
	"fmt"
	"testing"
)

func TestBloomFilterStaysSmallAndSelectiveAsKeysComeAndGo(t *testing.T) {
	const stored, ever = 1000, 20_000
	var tb table
	entries := make([]entry, ever)
	key := func(i int) string { return fmt.Sprint("key", i) }
	for i := range ever {
		tb.add(key(i), &entries[i])
		if i >= stored {
			tb.remove(key(i-stored), &entries[i-stored])
		}
	}

	passed := 0
	for i := range ever {
		if found := tb.find([]byte(key(i))); (found == &entries[i]) != (i >= ever-stored) {
			t.Fatalf("key %d: found %v", i, found)
		}
		if tb.bloom.mayContain([]byte(key(ever + i))) {
			passed++
		}
	}
	if passed > ever/6 {
		t.Errorf("%d of %d absent keys got through", passed, ever)
	}
	if size := 8 * len(tb.bloom.words); size > 3*stored {
		t.Errorf("%d bytes for %d keys", size, stored)
	}
}
