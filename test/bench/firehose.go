package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/simnet"
)

// window is how far an improvised load runs ahead of the receiver, in commits.
const window = 2000

// A firehose load is likes, posts, reposts and follows, by each account in turn.
type firehose struct {
	accounts, commits int
	rate              int                                    // commits a second; 0 is all at once
	subscribe         func([]*simnet.Account) []subscription // must cover the first account
	maxEvents         int                                    // in a request; 0 is the default
	cold              bool                                   // otherwise each author has been seen before
	lookup            time.Duration                          // how long the directory takes

	// An improvised load is too large to sign ahead, and its repositories start empty, so its
	// frames are small. In any other, they are the real network's 5 KB.
	improvised bool
}

func (f firehose) network() simnet.Options {
	if f.improvised {
		return simnet.Options{KeepEvents: 2 * window}
	}
	return simnet.Options{SharedRepos: true}
}

func (f firehose) apply(ctx context.Context, t *trial) error {
	commits := t.scaled(f.commits)
	accounts := t.network.NewAccounts(t.scaled(f.accounts))
	subs := f.subscribe(accounts)
	// Busy subscriptions should not be neighbours in the database.
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(subs), func(i, j int) { subs[i], subs[j] = subs[j], subs[i] })
	p := &player{trial: t, accounts: accounts, traffic: t.network.NewTraffic(accounts), followers: map[string]int{}}
	for i, s := range subs {
		subs[i].maxEvents = f.maxEvents
		p.count(s)
	}
	began := time.Now()
	if err := t.program.subscribe(ctx, t, subs, accounts); err != nil {
		return err
	}
	t.setup = time.Since(began)
	connecting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := t.network.Relay.WaitReaders(connecting, 1); err != nil {
		return fmt.Errorf("wait for a connection to the relay: %w", err)
	}

	t.network.PLC.Delay(f.lookup)
	t.receiver.timed.Store(f.rate > 0)
	if f.improvised {
		return t.measure(commits, func() error { return p.improvise(ctx, commits) })
	}
	if !f.cold {
		if err := p.play(ctx, p.signAll(min(commits, len(accounts))), 0); err != nil {
			return err
		}
	}
	frames := p.signAll(commits)
	runtime.GC() // now, rather than during the measurement
	return t.measure(commits, func() error { return p.play(ctx, frames, f.rate) })
}

type frame struct {
	data       []byte
	rev        string
	deliveries int
}

// A player signs commits, publishes them, and tells the receiver what to expect.
type player struct {
	*trial
	accounts  []*simnet.Account
	traffic   *simnet.Traffic
	followers map[string]int // of each DID, and of all under ""
	seq       int64
}

func (p *player) count(s subscription) {
	switch {
	case s.stuck:
	case s.dids == nil:
		p.followers[""]++
	default:
		for _, did := range s.dids {
			p.followers[did]++
		}
	}
}

// sign makes the frame that has so many left to come after it. The last is the first account's,
// whose delivery shows that the whole stream was read.
func (p *player) sign(left int) frame {
	author := p.accounts[left%len(p.accounts)]
	commit := p.traffic.BuildBy(author)
	p.seq++
	return frame{commit.Frame.Encode(p.seq), commit.Rev, p.followers[""] + p.followers[author.DID]}
}

func (p *player) signAll(count int) []frame {
	frames := make([]frame, count)
	for i := range frames {
		frames[i] = p.sign(count - 1 - i)
	}
	return frames
}

func (p *player) publish(f frame) {
	p.receiver.expect(f.rev, f.deliveries)
	p.network.Relay.PublishRaw(f.data)
}

func (p *player) play(ctx context.Context, frames []frame, rate int) error {
	began := time.Now()
	for i, f := range frames {
		if rate > 0 && backoff.Sleep(ctx, time.Duration(i)*time.Second/time.Duration(rate)-time.Since(began)) != nil {
			return context.Cause(ctx)
		}
		p.publish(f)
	}
	return p.receiver.settle(ctx, 0)
}

func (p *player) improvise(ctx context.Context, commits int) error {
	for left := commits - 1; left >= 0; left-- {
		p.publish(p.sign(left))
		if err := p.receiver.settle(ctx, min(left, window)); err != nil {
			return err
		}
	}
	return nil
}
