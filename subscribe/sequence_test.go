package subscribe

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
)

// turns is a script that sends one list of messages on each connection, and keeps the last one open.
func turns(lists ...[][]byte) func(*peer) {
	return func(p *peer) {
		if p.send(lists[min(p.attempt, len(lists))-1]...); p.attempt >= len(lists) {
			p.hold()
		}
	}
}

func turn(messages ...[]byte) [][]byte { return messages }

func commits(seqs ...int64) (messages [][]byte) {
	for _, seq := range seqs {
		messages = append(messages, commit(seq))
	}
	return messages
}

func TestSequenceRules(t *testing.T) {
	const jump = 9_000_000_000
	other := commit(11, fields{"blocks": []byte("other")})
	for name, c := range map[string]struct {
		cursor int64
		labels bool
		script func(*peer)
		want   string
	}{
		"live end":               {0, false, turns(commits(30_000_000_000)), "@ listen 30000000000"},
		"exclusive cursor":       {10, false, turns(commits(11, 12)), "@10 11 12"},
		"inclusive cursor":       {10, false, turns(commits(10, 11)), "@10 11"},
		"numbers skip":           {10, false, turns(commits(15, 5000)), "@10 15 5000"},
		"dropped connection":     {0, false, turns(commits(1, 2), commits(2, 3)), "@ listen 1 2 @2 3"},
		"repeat on catching up":  {10, false, turns(commits(10, 11, 11, 12)), "@10 11 12"},
		"repeat of cursor event": {10, false, turns(commits(10, 10, 11)), "@10 11"},
		"repeat after a notice":  {10, false, turns(turn(commit(11), info("Hello"), commit(11), commit(12))), "@10 11 12"},
		"second repeat":          {10, false, turns(commits(11, 11, 12, 12), commits(13)), "@10 11 12 seq_out_of_order @12 13"},
		"repeat with no cursor":  {0, false, turns(commits(1, 1), commits(2)), "@ listen 1 seq_out_of_order @1 2"},
		"repeat that differs":    {10, false, turns(turn(commit(11), other), commits(12)), "@10 11 seq_out_of_order @11 12"},
		"lower number":           {10, false, turns(commits(12, 11), commits(13)), "@10 12 seq_out_of_order @12 13"},
		"copies for ever": {
			10, false, turns(commits(11, 11, 11), commits(11, 11, 11), commits(11, 11, 11, 12)),
			"@10 11 seq_out_of_order @11 seq_out_of_order @11 seq_out_of_order 12",
		},
		"lower number for ever": {
			10, false, turns(commits(10, 3), commits(10, 3), commits(10, 3, 4)),
			"@10 seq_out_of_order @10 seq_out_of_order @10 seq_out_of_order gap 3 4",
		},
		"silent reset":       {500, false, turns(commits(1, 2)), "@500 gap 1 2"},
		"silent expiry":      {10, false, turns(commits(5000, 5001)), "@10 gap 5000 5001"},
		"announced expiry":   {10, false, turns(turn(info(outdatedCursor), commit(20))), "@10 gap 20"},
		"future cursor":      {500, false, turns(turn(failure(futureCursor)), commits(3)), "@500 @ gap listen 3"},
		"too slow":           {10, false, turns(turn(commit(11), failure(consumerTooSlow)), commits(12)), "@10 11 @11 12"},
		"any other error":    {10, false, turns(turn(failure("Broken")), commits(11)), "@10 @10 11"},
		"jump":               {10, false, turns(commits(11, jump, jump+1)), "@10 11 9000000000 9000000001"},
		"jump taken back":    {10, false, turns(commits(11, jump, 12)), "@10 11 9000000000 12"},
		"jump, then a drop":  {10, false, turns(commits(11, jump), commits(12)), "@10 11 9000000000 @9000000000 12"},
		"sparse labeler":     {10, true, turns(turn(labels(90_000))), "@10 90000"},
		"labeler reset":      {500, true, turns(turn(failure(futureCursor)), turn(labels(1))), "@500 @ gap listen 1"},
		"bad content":        {10, false, turns(turn(commit(11, fields{"repo": "x"}), commit(12))), "@10 bad_did 11 12"},
		"withheld operation": {10, false, turns(turn(commit(11, fields{"tooBig": true}))), "@10 ops_withheld 11"},
		"unknown type":       {10, false, turns(turn(marker("#new", 11)), commits(12)), "@10 11 @11 12"},
		"unknown, no seq":    {10, false, turns(turn(marker("#new", 0), commit(11))), "@10 11"},
		"unknown op":         {10, false, turns(turn(encode(fields{"op": 7}, fields{"seq": 99}), commit(11))), "@10 11"},
		"damaged once":       {10, false, turns(turn(commit(11)[:40]), commits(11)), "@10 unparsable_frame @10 11"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &Stream{Labels: c.labels, From: Position{Seq: c.cursor}}
				play(s, time.Minute, c.script).want(t, c.want)
			})
		})
	}
}

func sized(seq int64, size int) []byte {
	padded := func(n int) []byte { return commit(seq, fields{"padding": make([]byte, n)}) }
	return padded(size - (len(padded(1<<16)) - 1<<16))
}

func TestBadFrameIsSteppedOverTheThirdTime(t *testing.T) {
	for reason, send := range map[string]func(*peer){
		"unparsable_frame": func(p *peer) { p.send([]byte{0xff}) },
		"bad_seq":          func(p *peer) { p.commits(maxSeq + 1) },
		"frame_too_big":    func(p *peer) { p.send(sized(12, maxFrame+1)) },
		"text_frame":       func(p *peer) { _ = p.socket.Write(p.gone, websocket.MessageText, []byte("hello")) },
	} {
		synctest.Test(t, func(t *testing.T) {
			play(from(10), time.Second, func(p *peer) {
				p.replay(11)
				send(p)
				p.commits(13, 14)
				p.hold()
			}).want(t, "@10 11 "+reason+" @11 "+reason+" @11 "+reason+" gap 13 14")
		})
	}
}

func TestLargestFrameInFragments(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		play(from(10), time.Second, func(p *peer) {
			p.accept()
			w, _ := p.socket.Writer(p.gone, websocket.MessageBinary)
			for rest := sized(11, maxFrame); len(rest) > 0; rest = rest[min(len(rest), 70_001):] {
				_, _ = w.Write(rest[:min(len(rest), 70_001)])
			}
			w.Close()
			p.commits(12)
			p.hold()
		}).want(t, "@10 11 12")
	})
}

func TestHangingUpWithinAFrameIsNotABadFrame(t *testing.T) {
	for _, start := range [][]byte{{0x82, 100}, {0x82, 100, 0xa2}, {0x02, 1, 0xa2}} {
		for _, labeler := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				play(&Stream{Labels: labeler, From: Position{Seq: 10}}, time.Minute, func(p *peer) {
					if p.attempt == 1 {
						_, _ = p.raw().Write(start)
						return
					}
					p.commits(11)
					p.hold()
				}).want(t, "@10 @10 11")
			})
		}
	}
}

func TestGapSpansTheMissingTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		tr := play(&Stream{From: Position{Seq: 10, Time: began.Add(-100 * time.Hour)}}, time.Minute, func(p *peer) {
			if p.attempt == 1 {
				p.send(commit(5000, dated(-72*time.Hour)))
				return
			}
			p.send(commit(9000, fields{"time": "1999-12-31T23:00:00Z"}))
			p.hold()
		})
		tr.want(t, "@10 gap 5000 @5000 gap 9000")
		for i, want := range [][2]time.Duration{{100 * time.Hour, 72 * time.Hour}, {72 * time.Hour, time.Hour}} {
			if g := tr.gaps[i]; began.Sub(g.From) != want[0] || began.Sub(g.To) != want[1] || g.Cause == "" {
				t.Errorf("gap %d is %+v", i, g)
			}
		}
	})
}

func TestResumingBeforeAnyEvent(t *testing.T) {
	t.Run("history is passed over", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			play(&Stream{}, time.Minute, func(p *peer) {
				if p.accept(); p.attempt > 1 {
					p.send(info(outdatedCursor), commit(7, dated(-time.Hour)), commit(8), commit(9, dated(-time.Hour)))
					p.hold()
				}
			}).want(t, "@ listen @0 8 9")
		})
	})
	t.Run("a new event may have an old date", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			old := fields{"cts": "1999-01-01T00:00:00Z"}
			play(&Stream{Labels: true, From: Position{Time: time.Now()}}, 2*time.Minute, func(p *peer) {
				p.send(labels(1, old))
				p.sleep(time.Minute)
				p.send(labels(2, old))
				p.hold()
			}).want(t, "@0 2")
		})
	})
	t.Run("a long history is given up", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			play(from(0), time.Minute, func(p *peer) {
				for seq := int64(1); p.cursor == 0 && p.sleep(time.Second); seq++ {
					p.send(commit(seq, dated(-72*time.Hour)))
				}
				p.commits(900)
				p.hold()
			}).want(t, "@0 @ gap listen 900")
		})
	})
}

func TestCallbackErrorEndsRun(t *testing.T) {
	// A caller's error may wrap anything, even one of this package's own.
	stop := errors.Join(errors.New("stop"), errUnparsable)
	for _, s := range []*Stream{
		{OnFrame: func(*Frame) error { return stop }},
		{OnListen: func(Position) error { return stop }},
		{OnGap: func(Gap) error { return stop }, From: Position{Seq: 500}},
	} {
		synctest.Test(t, func(t *testing.T) {
			if tr := play(s, time.Hour, turns(commits(1, 2))); !errors.Is(tr.err, stop) || len(tr.dials) != 1 || s.Status().Connected {
				t.Errorf("%v: %v", tr, tr.err)
			}
		})
	}
}
