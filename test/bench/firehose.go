package main

import (
	"context"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/simnet"
)

// window is how far a signedAsSent load runs ahead of the receiver, in commits.
const window = 2000

// A firehose load is likes, posts, reposts and follows, by each account in turn.
type firehose struct {
	accounts, commits int
	rate              int                                    // commits a second; 0 is all at once
	subscribe         func([]*simnet.Account) []subscription // must cover the first account
	maxEvents         int                                    // in a request; 0 is the default
	cold              bool                                   // whether the authors are new to the program
	lookup            time.Duration                          // how long the directory, a PDS and a handle take
	answer            time.Duration                          // how long the receiver takes
	profiles          bool                                   // whether accounts have a handle and a profile, which every delivery must then hold

	disk       string // --max-disk; empty is the default
	besideBare bool   // whether the bare sender then makes the same requests

	// If members is not 0, the one subscription names its accounts through a set, which silent accounts fill to that size.
	members int
	restart bool // whether the program is killed and started again before the measurement

	// A signedAsSent load is too large to sign ahead, and its repositories start empty, so its
	// frames are small. In any other, they are the real network's 5 KB.
	signedAsSent bool
}

func (f firehose) maxDisk() string { return f.disk }

func (f firehose) network() simnet.Options {
	if f.signedAsSent {
		return simnet.Options{KeepEvents: 2 * window}
	}
	return simnet.Options{SharedRepos: true}
}

func (f firehose) apply(ctx context.Context, m *measurement) error {
	commits := m.scaled(f.commits)
	accounts := f.newAccounts(m)
	subs := f.subscribe(accounts)
	// Busy subscriptions should not be neighbours in the database.
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(subs), func(i, j int) { subs[i], subs[j] = subs[j], subs[i] })
	p := &publisher{measurement: m, accounts: accounts, traffic: m.network.NewTraffic(accounts), followers: map[string]int{}}
	for i, s := range subs {
		subs[i].maxEvents = f.maxEvents
		p.count(s)
	}
	began := time.Now()
	if f.members > 0 {
		subs[0].set = "set:" + ownSet
		if err := m.makeSet(ctx, subs[0].dids, m.scaled(f.members)); err != nil {
			return err
		}
	}
	m.setup = time.Since(began)
	if err := m.subscribeAndConnect(ctx, subs, accounts); err != nil {
		return err
	}
	if f.restart {
		if err := m.restart(ctx); err != nil {
			return err
		}
	}

	m.network.PLC.Delay(f.lookup)
	m.network.PDS.Delay(f.lookup)
	m.network.Handles.Delay(f.lookup)
	m.receiver.timed.Store(f.rate > 0)
	if f.signedAsSent {
		return m.measure(commits, func() error { return p.signAndPublish(ctx, commits) })
	}
	if !f.cold {
		if err := p.publishAll(ctx, p.signAll(min(commits, len(accounts))), 0); err != nil {
			return err
		}
	}
	frames := p.signAll(commits)
	runtime.GC() // Collect now, rather than during the measurement.
	m.receiver.delay.Store(int64(f.answer))
	if err := m.measure(commits, func() error { return p.publishAll(ctx, frames, f.rate) }); err != nil || !f.profiles {
		return err
	}
	return m.checkContext()
}

type frame struct {
	data       []byte
	rev        string
	deliveries int
}

// A publisher signs commits, publishes them, and tells the receiver what to expect.
type publisher struct {
	*measurement
	accounts  []*simnet.Account
	traffic   *simnet.Traffic
	followers map[string]int // of each DID, and of all under ""
	seq       int64
}

func (p *publisher) count(s subscription) {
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

// sign makes a frame after which left more will come. The last frame is by the first account, so
// its delivery shows that the whole stream was read.
func (p *publisher) sign(left int) frame {
	author := p.accounts[left%len(p.accounts)]
	commit := p.traffic.BuildBy(author)
	p.seq++
	return frame{commit.Frame.Encode(p.seq), commit.Rev, p.followers[""] + p.followers[author.DID]}
}

func (p *publisher) signAll(count int) []frame {
	frames := make([]frame, count)
	for i := range frames {
		frames[i] = p.sign(count - 1 - i)
	}
	return frames
}

func (p *publisher) publish(f frame) {
	p.receiver.expect(f.rev, f.deliveries)
	p.network.Relay.PublishRaw(f.data)
}

func (p *publisher) publishAll(ctx context.Context, frames []frame, rate int) error {
	began := time.Now()
	for i, f := range frames {
		if rate > 0 && backoff.Sleep(ctx, time.Duration(i)*time.Second/time.Duration(rate)-time.Since(began)) != nil {
			return context.Cause(ctx)
		}
		p.publish(f)
	}
	return p.receiver.awaitDeliveries(ctx, 0)
}

func (p *publisher) signAndPublish(ctx context.Context, commits int) error {
	for left := commits - 1; left >= 0; left-- {
		p.publish(p.sign(left))
		if err := p.receiver.awaitDeliveries(ctx, min(left, window)); err != nil {
			return err
		}
	}
	return nil
}
