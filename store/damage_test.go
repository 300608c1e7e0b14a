package store

import (
	"bytes"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var flips = flag.Int("flips", 100, "how many bits TestFlippedBitIsNeverDelivered tries in each file")

const sampleEvents = 120

// sampleOptions keep the file small, since it grows in steps that follow MaxBytes.
var sampleOptions = Options{MaxBytes: 8 << 20, Gap: gapText, DamagedGap: damagedText}

func sampleBody(n int) string {
	if n%40 == 7 {
		return fmt.Sprintf("event %03d %s end %03d", n, strings.Repeat("large ", 1000), n) // It is stored in pieces.
	}
	return fmt.Sprintf("event %03d end %03d", n, n)
}

// writeSample fills most tables, and several pages of some. Queue 1 gets every event, and queue 2 the even ones.
func writeSample(t tester, s *Store) {
	queues, _ := newQueues(t, s, 3)
	must(t, s.Update(func(tx *Tx) {
		for n := range sampleEvents {
			tx.Append(Message{Body: []byte(sampleBody(n))}, []uint64{1, 3, 2}[:3-n%2]...)
		}
		for n := range 5 {
			tx.Put(Held, fmt.Sprint("held ", n), []byte("a held event"))
		}
		tx.Put(Subscriptions, "bot", []byte("a subscription"))
		tx.Put(Cursors, "relay", []byte("a cursor"))
		tx.Put(Accounts, "did:plc:a", []byte("an account's rev"))
		tx.Mark(SentAccount, "did:plc:a", Mark{Queue: 1, Note: "a note"})
		tx.RemoveQueue(queues[2])
	}))
	must(t, s.Update(func(tx *Tx) { tx.expire() })) // Now the counts of references differ from the first ones.
	for position := range uint64(3) {
		queues[0].AddDeadLetter(position+1, []byte("refused"))
	}
	queues[0].LogAttempt([]byte("an attempt"))
	must(t, s.Update(func(*Tx) {}))
}

// sampleFiles returns the sample as a kill leaves it, with a journal, and as a clean stop does.
func sampleFiles(t *testing.T) (killed, closed []byte) {
	dir := t.TempDir()
	s := open(t, dir, sampleOptions)
	writeSample(t, s)
	killed = readFile(t, dir)
	must(t, s.Close())
	return killed, readFile(t, dir)
}

// checkSample requires each message to be whole or a gap in its place, and returns how many are gaps.
func checkSample(t tester, s *Store) (gaps int) {
	t.Helper()
	check := func(what string, got []string, count, step int) {
		t.Helper()
		if len(got) != count {
			t.Fatal(what, "has", len(got), "messages of", count, "and the store's error is", s.Err())
		}
		for i, body := range got {
			if strings.HasPrefix(body, "gap 1 ") && strings.HasSuffix(body, " damaged") {
				gaps++
			} else if body != sampleBody(i*step) {
				t.Fatal(what, "has", body, "at", i)
			}
		}
	}
	check("queue 1", undelivered(s.Queue(1)), sampleEvents, 1)
	check("queue 2", undelivered(s.Queue(2)), sampleEvents/2, 2)
	var letters []string
	s.Queue(1).DeadLetters(0, func(m Message, _ []byte) bool { letters = append(letters, string(m.Body)); return true })
	check("the dead letters", letters, 3, 1)
	must(t, s.Read(func(tx *Tx) error {
		if string(tx.Get(Subscriptions, "bot")) != "a subscription" || string(tx.Get(Cursors, "relay")) != "a cursor" {
			t.Fatal("the subscription or the cursor has changed")
		}
		if rev := tx.Get(Accounts, "did:plc:a"); rev != nil && string(rev) != "an account's rev" {
			t.Fatal("the account has", string(rev))
		}
		for n := range 5 {
			if held := tx.Get(Held, fmt.Sprint("held ", n)); held == nil || len(held) > 0 && string(held) != "a held event" {
				t.Fatal("held event", n, "is", held)
			}
		}
		return nil
	}))
	return gaps
}

// checkStillWorks drains and trims the sample's queues, and requires a new event to outlast a restart.
func checkStillWorks(t tester, s *Store) {
	t.Helper()
	for id := range uint64(2) {
		s.Queue(id+1).Ack(sampleEvents, 1)
	}
	for more := true; more; {
		must(t, s.Update(func(tx *Tx) { more = tx.makeRoom() }))
	}
	must(t, s.Update(func(tx *Tx) { tx.Append(Message{Body: []byte("new")}, 2) }))
	must(t, s.Close())
	s = open(t, filepath.Dir(s.path), sampleOptions)
	if got := undelivered(s.Queue(2)); !slices.Equal(got, []string{"new"}) {
		t.Fatal("after a restart the queue holds", got)
	}
	must(t, s.Close())
}

// openDamaged returns nil if the file was refused, which must leave it untouched and say what to do.
func openDamaged(t tester, dir string, file []byte) *Store {
	t.Helper()
	writeFile(t, dir, file)
	s, err := Open(dir, sampleOptions)
	if err == nil {
		s.db.NoSync, s.db.NoGrowSync = true, true
		t.Cleanup(func() { _ = s.Close() })
		return s
	}
	if !strings.Contains(err.Error(), filepath.Join(dir, fileName)) || !strings.Contains(err.Error(), "restore a backup") {
		t.Fatal("the error does not name the file and the way out:", err)
	}
	if !bytes.Equal(readFile(t, dir), file) {
		t.Fatal("the file was changed, and refused with:", err)
	}
	return nil
}

func TestFlippedBitIsNeverDelivered(t *testing.T) {
	killed, closed := sampleFiles(t)
	for name, file := range map[string][]byte{"killed": killed, "closed": closed} {
		t.Run(name, func(t *testing.T) {
			dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
			var refused, withGaps, whole int
			for refused+withGaps+whole < *flips {
				// The first two pages have a test of their own, and runs of zeros are unused.
				at := 2*os.Getpagesize() + random.IntN(len(file)-2*os.Getpagesize()-16)
				if bytes.Equal(file[at-16:at+16], make([]byte, 32)) {
					continue
				}
				flipped := bytes.Clone(file)
				flipped[at] ^= 1 << random.IntN(8)
				s := openDamaged(t, dir, flipped)
				if s == nil {
					refused++
					continue
				}
				if gaps := checkSample(t, s); gaps > 2 || gaps > 0 && s.Usage().Damaged == 0 {
					t.Fatalf("a bit of byte %d made %d gaps, with %+v", at, gaps, s.Usage())
				} else if gaps > 0 {
					withGaps++
				} else {
					whole++
				}
				checkStillWorks(t, s)
			}
			if t.Logf("%d refused, %d with gaps, %d whole", refused, withGaps, whole); refused == 0 || withGaps == 0 || whole == 0 {
				t.Error("an outcome was never reached")
			}
		})
	}
}

// garble flips a bit in every copy of some text.
func garble(file []byte, text string) []byte {
	return bytes.ReplaceAll(file, []byte(text), append([]byte{text[0] ^ 1}, text[1:]...))
}

// overwrite changes the file beneath a store that has it open.
func overwrite(t *testing.T, s *Store, file []byte) {
	_, err := s.file.WriteAt(file, 0)
	must(t, err)
}

func TestDamagedEventBecomesAGapAndIsLoggedOnce(t *testing.T) {
	_, file := sampleFiles(t)
	for _, text := range []string{"event 021", "event 047", "end 047"} { // a small event, a header and a piece
		for _, running := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s,running=%v", text, running), func(t *testing.T) {
				dir, log := t.TempDir(), new(bytes.Buffer)
				if writeFile(t, dir, garble(file, text)); running {
					writeFile(t, dir, file)
				}
				s := open(t, dir, Options{MaxBytes: sampleOptions.MaxBytes, Log: slog.New(slog.NewTextHandler(log, nil))})
				if running {
					overwrite(t, s, garble(readFile(t, dir), text))
				}
				if gaps := checkSample(t, s); gaps != 1 {
					t.Errorf("%d gaps, want 1", gaps)
				}
				logged := log.String()
				if checkSample(t, s); !strings.Contains(logged, s.path) || log.String() != logged {
					t.Errorf("logged %q, and after a second reading %q", logged, log)
				}
				checkStillWorks(t, s)
			})
		}
	}
}

func TestDamagedSubscriptionOrCursorStopsTheStore(t *testing.T) {
	_, file := sampleFiles(t)
	for text, at := range map[string]slot{"a subscription": {Subscriptions, "bot"}, "a cursor": {Cursors, "relay"}} {
		dir := t.TempDir()
		if openDamaged(t, dir, garble(file, text)) != nil {
			t.Errorf("the file opened with %s damaged", text)
		}
		dir = t.TempDir()
		s := openDamaged(t, dir, file)
		overwrite(t, s, garble(readFile(t, dir), text))
		if has(s, at.table, at.key) {
			t.Errorf("%s was read though it is damaged", text)
		}
		wantError(t, s.Maintain(t.Context(), nonePinned), s.path+" is damaged")
	}
}

func TestFlippedBitInAKeyIsCorrected(t *testing.T) {
	_, file := sampleFiles(t)
	s := openDamaged(t, t.TempDir(), garble(file, "held 3"))
	if s == nil || checkSample(t, s) != 0 || s.Usage().Damaged != 1 {
		t.Fatal("the file was refused, or the key was not corrected")
	}
	checkStillWorks(t, s)
}

func TestGarbledPageIsRefusedOrHarmless(t *testing.T) {
	_, file := sampleFiles(t)
	dir, size, refused := t.TempDir(), os.Getpagesize(), 0
	for page := range slices.Chunk(file, size) {
		original := bytes.Clone(page)
		if !slices.ContainsFunc(page, func(b byte) bool { return b != 0 }) {
			continue
		}
		noise := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		for _, garbled := range [][]byte{make([]byte, size), noise, slices.Concat(original[:size/8], noise[size/8:])} {
			copy(page, garbled)
			if s := openDamaged(t, dir, file); s == nil {
				refused++
			} else {
				checkSample(t, s)
				checkStillWorks(t, s)
			}
		}
		copy(page, original)
	}
	if refused == 0 {
		t.Error("no file was refused")
	}
}

func TestEmptiedOrTruncatedFileIsRefused(t *testing.T) {
	_, file := sampleFiles(t)
	page := os.Getpagesize()
	for _, damaged := range [][]byte{nil, file[:1], file[:page], file[:2*page], file[:5*page+100], make([]byte, len(file))} {
		if openDamaged(t, t.TempDir(), damaged) != nil {
			t.Errorf("a file of %d bytes was opened", len(damaged))
		}
	}
}

func TestFileRuinedWhileOpenStopsTheStore(t *testing.T) {
	_, file := sampleFiles(t)
	page := int64(os.Getpagesize())
	for name, ruin := range map[string]func(*os.File) error{
		"emptied":     func(f *os.File) error { return f.Truncate(0) },
		"cut short":   func(f *os.File) error { return f.Truncate(2 * page) },
		"overwritten": func(f *os.File) error { _, err := f.WriteAt(make([]byte, len(file)), 0); return err },
		"garbled":     func(f *os.File) error { _, err := f.WriteAt(bytes.Repeat([]byte{7}, len(file)), 2*page); return err },
	} {
		for use, try := range map[string]func(*Store){
			"read":  func(s *Store) { undelivered(s.Queue(1)) },
			"write": func(s *Store) { _ = s.Update(func(tx *Tx) { tx.Append(numbered(1, 9), 1) }) },
			"close": func(s *Store) { _ = s.Close() },
		} {
			t.Run(name+","+use, func(t *testing.T) {
				s := openDamaged(t, t.TempDir(), file)
				if err := ruin(s.file); err != nil {
					t.Skipf("this system protects a mapped file: %v", err)
				}
				try(s)
				wantError(t, s.Err(), s.path+" is damaged")
				wantError(t, s.Maintain(t.Context(), nonePinned), "restore a backup")
			})
		}
	}
}

func FuzzInspect(f *testing.F) {
	dir := f.TempDir()
	s := open(f, dir, sampleOptions)
	writeSample(f, s)
	must(f, s.Close())
	file := readFile(f, dir)
	f.Add(uint32(2*os.Getpagesize()+8), []byte{1, 0, 0xff, 0xff})
	f.Add(uint32(5*os.Getpagesize()+12), []byte{0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, at uint32, patch []byte) {
		garbled := bytes.Clone(file)
		copy(garbled[int(at%uint32(len(file))):], patch)
		if s := openDamaged(t, t.TempDir(), garbled); s != nil {
			checkSample(t, s)
			checkStillWorks(t, s)
		}
	})
}
