package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var (
	modelOptions = Options{MaxBytes: 8 << 20, Retention: time.Hour}
	modelTables  = []Table{Subscriptions, Held, Cursors, Accounts}
	modelKeys    = []string{"a", "a/1", "a/2", "b", "b/1", "\x00", "\xff\xff"}

	anyTable, anyKey = rapid.SampledFrom(modelTables), rapid.SampledFrom(modelKeys)
	anyKind          = rapid.SampledFrom([]MarkKind{MatchedRecord, SentAccount, HistoryEnd})
	anyValue         = rapid.SampledFrom([]string{"", "x", "yy", strings.Repeat("s", headerSize), strings.Repeat("0123456", 700)})
)

// A machine does the same to a store and to a model.
type machine struct {
	t            *rapid.T
	dir          string
	s            *Store
	copy         *replica
	now, durable *model
}

func TestStoreAgreesWithModel(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		dir, copyDir := t.TempDir(), t.TempDir()
		rapid.SyncTest(rt, func(rt *rapid.T) {
			m := &machine{t: rt, dir: dir, s: open(rt, dir, modelOptions), now: &model{tables: map[slot]string{}}}
			m.now, m.copy = m.now.clone(), newReplica(rt, m.s, copyDir, modelOptions)
			m.update(m.newQueue)
			writes := []func(*Tx){m.newQueue, m.put, m.put, m.delete, m.append, m.append, m.append, m.mark, m.unmark, m.redrive}
			others := []func(){m.stage, m.ack, m.ack, m.addDeadLetter, m.replay, m.purge, m.log, m.fold, m.expire, m.remove, m.reopen, m.crash, m.catchUp, m.takeOver}
			for range rapid.IntRange(20, 60).Draw(rt, "steps") {
				if i := rapid.IntRange(0, 1<<20).Draw(rt, "step") * 7919 % (len(writes) + len(others)); i < len(writes) {
					m.update(writes[i])
				} else {
					others[i-len(writes)]()
				}
				m.checkTables()
				var queued uint64
				for id, want := range m.now.queues {
					m.checkQueue(m.s.Queue(id), want)
					queued += want.tail - want.next
				}
				if got := m.s.Usage().Queued; got != queued {
					rt.Fatalf("%d are counted as queued, want %d", got, queued)
				}
				time.Sleep(time.Duration(rapid.IntRange(0, 10).Draw(rt, "minutes")) * time.Minute)
			}
			m.expire()
			m.checkNothingLeaks()
		})
	})
}

func (m *machine) update(fn func(*Tx)) {
	must(m.t, m.s.Update(fn))
	m.durable = m.now.clone()
}

func (m *machine) anyQueue() (*Queue, *modelQueue) {
	id := rapid.SampledFrom(m.now.ids()).Draw(m.t, "queue")
	return m.s.Queue(id), m.now.queues[id]
}

func (m *machine) newQueue(tx *Tx) {
	m.now.queues[tx.NewQueue().ID()] = &modelQueue{next: 1, tail: 1, marks: map[string]string{}}
}

func (m *machine) remove() {
	if q, _ := m.anyQueue(); len(m.now.queues) > 1 {
		m.update(func(tx *Tx) { tx.RemoveQueue(q); delete(m.now.queues, q.ID()) })
	}
}

func (m *machine) put(tx *Tx) {
	at, value := slot{anyTable.Draw(m.t, "table"), anyKey.Draw(m.t, "key")}, anyValue.Draw(m.t, "value")
	tx.Put(at.table, at.key, []byte(value))
	m.now.tables[at] = value
}

func (m *machine) delete(tx *Tx) {
	at := slot{anyTable.Draw(m.t, "table"), anyKey.Draw(m.t, "key")}
	tx.Delete(at.table, at.key)
	delete(m.now.tables, at)
}

func (m *machine) stage() {
	key, value := anyKey.Draw(m.t, "key"), anyValue.Draw(m.t, "value")
	m.s.Stage(Cursors, key, []byte(value))
	m.now.tables[slot{Cursors, key}] = value
}

// append sometimes adds more than one commit folds, and names queues that do not exist.
func (m *machine) append(tx *Tx) {
	ids := rapid.SliceOfNDistinct(rapid.Uint64Range(1, 4), 1, 4, rapid.ID).Draw(m.t, "queues")
	for i := range rapid.SampledFrom([]uint64{1, 2, 5, minFold + 20}).Draw(m.t, "messages") {
		body := fmt.Sprint("event ", m.now.events)
		if i == 1 {
			body += anyValue.Draw(m.t, "padding")
		}
		tx.Append(Message{Account: i, Record: i << 40, Body: []byte(body)}, ids...)
		m.now.append(modelMessage{account: i, record: i << 40, body: body}, ids...)
	}
}

func (m *machine) mark(tx *Tx) {
	q, want := m.anyQueue()
	kind, key, note := anyKind.Draw(m.t, "kind"), anyKey.Draw(m.t, "key"), anyValue.Draw(m.t, "note")
	tx.Mark(kind, key, Mark{Queue: q.ID(), Note: note})
	want.marks[kind.key(key)] = note
}

func (m *machine) unmark(tx *Tx) {
	kind, key := anyKind.Draw(m.t, "kind"), anyKey.Draw(m.t, "key")
	tx.Unmark(kind, key)
	for _, q := range m.now.queues {
		delete(q.marks, kind.key(key))
	}
}

func (m *machine) ack() {
	q, want := m.anyQueue()
	through := rapid.Uint64Range(0, want.tail+1).Draw(m.t, "through")
	if len(want.kept) > 0 && through < want.kept[0].position {
		through = 0 // Acknowledging what a gap has replaced has a test of its own.
	}
	q.Ack(through, 2)
	want.next, want.delivered = max(want.next, min(through+1, want.tail)), want.delivered+2
}

func (m *machine) replay() {
	q, want := m.anyQueue()
	since := time.Now().Add(-time.Duration(rapid.IntRange(-1, 90).Draw(m.t, "ago")) * time.Minute)
	got, err := q.Replay(since)
	if want := want.replay(since); got != want || err != nil {
		m.t.Fatalf("Replay = %d, %v, want %d", got, err, want)
	}
	m.durable = m.now.clone()
}

func (m *machine) purge() {
	q, want := m.anyQueue()
	got, err := q.Purge()
	if want := want.purge(); got != want || err != nil {
		m.t.Fatalf("Purge = %d, %v, want %d", got, err, want)
	}
	m.durable = m.now.clone()
}

func (m *machine) addDeadLetter() {
	if q, want := m.anyQueue(); want.next < want.tail {
		first := visible(want.undelivered())[0]
		q.AddDeadLetter(first.position, []byte("why "+first.body))
		q.Ack(first.position, 0)
		want.dead, want.next = append(want.dead, first), first.position+1
	}
}

func (m *machine) redrive(tx *Tx) {
	q, want := m.anyQueue()
	limit := rapid.IntRange(0, 3).Draw(m.t, "limit")
	moved := min(limit, len(want.dead))
	if got := tx.Redrive(q, uint64(limit)); got != uint64(moved) {
		m.t.Fatalf("Redrive = %d, want %d", got, moved)
	}
	for _, dead := range want.dead[:moved] {
		if i := slices.Index(want.kept, dead); i >= 0 {
			want.kept[i].skipped = true
		}
		m.now.append(dead, q.ID())
	}
	want.dead = want.dead[moved:]
}

func (m *machine) log() {
	q, want := m.anyQueue()
	want.note = anyValue.Draw(m.t, "note")
	q.SetNote([]byte(want.note))
	for range rapid.SampledFrom([]int{1, 70}).Draw(m.t, "attempts") {
		want.attempts = append(want.attempts, fmt.Sprint(len(want.attempts)+1))
		q.LogAttempt([]byte(want.attempts[len(want.attempts)-1]))
	}
}

func (m *machine) fold() { m.update(func(*Tx) { startFold(m.s) }) }

func (m *machine) expire() {
	m.s.repeat(context.Background(), (*Tx).expire)
	for _, q := range m.now.queues {
		q.expire(time.Now().Add(-modelOptions.Retention).UnixMilli())
	}
	m.durable = m.now.clone()
}

func (m *machine) reopen() {
	must(m.t, m.s.Close())
	m.s, m.durable = open(m.t, m.dir, modelOptions), m.now.clone()
	m.s.Replicate(m.copy.publish)
}

func (m *machine) catchUp() { m.copy.catchUp(m.t) }

// takeOver goes on from the copy, as if the store's machine were lost.
func (m *machine) takeOver() {
	m.catchUp()
	must(m.t, m.s.Close())
	lost := m.dir
	m.s, m.dir, m.now = m.copy.s, m.copy.dir, m.durable.clone()
	m.copy = newReplica(m.t, m.s, lost, modelOptions)
}

// crash goes on from the file as it is, without what Close would add to it.
func (m *machine) crash() {
	file := readFile(m.t, m.dir)
	m.s.Replicate(nil)
	must(m.t, m.s.Close())
	writeFile(m.t, m.dir, file)
	m.s, m.now = open(m.t, m.dir, modelOptions), m.durable.clone()
	m.s.Replicate(m.copy.publish)
}

func (m *machine) checkTables() {
	m.s.view(func(tx *Tx) {
		for _, key := range modelKeys {
			for _, table := range modelTables {
				got := tx.Get(table, key)
				if want, ok := m.now.tables[slot{table, key}]; ok != (got != nil) || want != string(got) {
					m.t.Fatalf("%s[%q] = %.9q, want %.9q, %v", tables[table].name, key, got, want, ok)
				}
			}
			for kind := range markKinds {
				var want []Mark
				for _, id := range m.now.ids() {
					if note, ok := m.now.queues[id].marks[kind.key(key)]; ok {
						want = append(want, Mark{Queue: id, Note: note})
					}
				}
				if got := tx.Marks(kind, key); !slices.EqualFunc(got, want, func(a, b Mark) bool { return a.Queue == b.Queue && a.Note == b.Note }) {
					m.t.Fatalf("marks on %q = %.9v, want %.9v", key, got, want)
				}
			}
			var got, want []string
			tx.Scan(Held, "a", key, func(key string, _ []byte) bool { got = append(got, key); return true })
			for at := range maps.Keys(m.now.tables) {
				if at.table == Held && at.key[0] == 'a' && at.key > key {
					want = append(want, at.key)
				}
			}
			slices.Sort(want)
			if !slices.Equal(got, want) {
				m.t.Fatalf("Scan after %q = %q, want %q", key, got, want)
			}
		}
	})
}

func (m *machine) checkQueue(q *Queue, want *modelQueue) {
	expect := func(what string, want []modelMessage, same func(modelMessage, Message) bool, list func(func(Message) bool)) {
		n := 0
		list(func(got Message) bool {
			if n++; n > len(want) || !same(want[n-1], got) {
				m.t.Fatalf("%s of queue %d: number %d of %d is %q at %d", what, q.ID(), n, len(want), got.Body, got.Position)
			}
			return true
		})
		if n != len(want) {
			m.t.Fatalf("%s of queue %d: %d messages, want %d", what, q.ID(), n, len(want))
		}
	}
	newestFirst := visible(want.kept)
	slices.Reverse(newestFirst)
	expect("Peek", visible(want.undelivered()), modelMessage.is, func(visit func(Message) bool) { q.Peek(0, visit) })
	expect("Kept", newestFirst, modelMessage.is, func(visit func(Message) bool) { q.Kept(0, visit) })
	expect("DeadLetters", want.dead, modelMessage.matches, func(visit func(Message) bool) {
		q.DeadLetters(0, func(m Message, attempt []byte) bool { return string(attempt) == "why "+string(m.Body) && visit(m) })
	})

	var attempts []string
	q.Attempts(0, func(_ uint64, attempt []byte) bool { attempts = append(attempts, string(attempt)); return true })
	slices.Reverse(attempts)
	if !slices.Equal(attempts, want.attempts[max(len(want.attempts)-keptAttempts, 0):]) {
		m.t.Fatalf("attempts = %q, want the last of %d", attempts, len(want.attempts))
	}
	stats := q.Stats()
	if stats.Queued != want.tail-want.next || stats.Delivered != want.delivered || stats.Dead != uint64(len(want.dead)) ||
		stats.Queued > 0 && stats.OldestQueued.UnixMilli() != want.undelivered()[0].at || string(q.Note()) != want.note {
		m.t.Fatalf("stats = %+v, note = %.9q", stats, q.Note())
	}
}

// checkNothingLeaks requires the buckets to hold each kept event once, and no other.
func (m *machine) checkNothingLeaks() {
	foldAll(m.t, m.s)
	events, entries := map[int]bool{}, 0
	for _, q := range m.now.queues {
		for _, message := range q.kept {
			events[message.event] = true
		}
		entries += len(q.kept)
	}
	delete(events, 0)
	for table, want := range map[Table]int{eventTable: len(events), entryTable: entries, queueTable: len(m.now.queues), journalTable: 0} {
		if got := count(m.s, table).entries; got != int64(want) {
			m.t.Fatalf("%s has %d entries, want %d", tables[table].name, got, want)
		}
	}
	var pieces uint64
	m.s.view(func(tx *Tx) {
		for table := range pieceTable {
			tx.scanStored(table, "", "", func(_ string, stored []byte) bool {
				first, end := pieceNumbers(stored)
				pieces += end - first
				return true
			})
		}
	})
	if got := count(m.s, pieceTable).entries; got != int64(pieces) {
		m.t.Fatalf("%d pieces are kept, and %d referred to", got, pieces)
	}
	for table := range tableCount {
		if got, want := m.s.summary.tables[table], count(m.s, table); got.entries != want.entries || got.bytes != want.bytes {
			m.t.Fatalf("%s is counted as %v, and holds %v", tables[table].name, got, want)
		}
	}
}
