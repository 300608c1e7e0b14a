package main

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

const (
	ownSet     = "bench"
	maxPerCall = 10_000 // members
)

// silentDID returns the DID of an account that never writes. Such DIDs are in no order, as real ones are.
func silentDID(n int) string {
	sum := sha256.Sum256([]byte(strconv.Itoa(n)))
	return "did:plc:" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:15]))
}

// makeSet fills ownSet with some accounts, and with silent ones up to a size.
func (m *measurement) makeSet(ctx context.Context, dids []string, size int) error {
	if _, err := m.process.call(ctx, http.MethodPut, "/v1/sets/"+ownSet, object{"members": []string{}}); err != nil {
		return err
	}
	members := slices.Clone(dids)
	for len(members) < size {
		members = append(members, silentDID(len(members)))
	}
	for some := range slices.Chunk(members, maxPerCall) {
		if err := m.changeSet(ctx, "add", some...); err != nil {
			return err
		}
	}
	return nil
}

func (m *measurement) changeSet(ctx context.Context, how string, dids ...string) error {
	_, err := m.process.call(ctx, http.MethodPost, "/v1/sets/"+ownSet+"/members", object{how: dids})
	return err
}

// awaitSet waits until the set of the first subscription is ready, with this many members.
func (m *measurement) awaitSet(ctx context.Context, members int) (err error) {
	waitErr := await(ctx, "members", func() int {
		var list wire.SubscriptionList
		var answer []byte
		if answer, err = m.process.call(ctx, http.MethodGet, "/v1/subscriptions?limit=1", nil); err == nil {
			err = json.Unmarshal(answer, &list)
		}
		if err != nil {
			return 0
		}
		set := list.Subscriptions[0].Stats.Sets[0]
		if set.Error != "" {
			err = fmt.Errorf("the set is %s with %d members: %s", set.State, set.Members, set.Error)
		}
		if err != nil || set.State == wire.SetReady && set.Members == int64(members) {
			return 0
		}
		_ = backoff.Sleep(ctx, 100*time.Millisecond) // Asking must stay a small share of what is measured.
		return members - int(set.Members) + 1
	})
	if waitErr != nil {
		return waitErr
	}
	return err
}

// A setChanges load adds an account to a set through the API and removes it again, one call after the other.
type setChanges struct{ members, calls int }

func (setChanges) network() simnet.Options { return simnet.Options{} }

func (s setChanges) apply(ctx context.Context, m *measurement) error {
	members, calls := m.scaled(s.members), m.scaled(s.calls)
	if err := m.makeSet(ctx, nil, members); err != nil {
		return err
	}
	if err := m.program.subscribe(ctx, m, []subscription{{set: "set:" + ownSet}}, nil); err != nil {
		return err
	}
	return m.measure(calls, func() (err error) {
		for i := 0; i < calls && err == nil; i++ {
			err = m.changeSet(ctx, []string{"add", "remove"}[i%2], silentDID(members+i/2))
		}
		return err
	})
}

// A sharedFollows load is the follows of one account, which subscriptions name as a set. They take no member events.
type sharedFollows struct{ subscriptions, follows int }

func (sharedFollows) network() simnet.Options { return simnet.Options{} }

func (s sharedFollows) apply(ctx context.Context, m *measurement) error {
	account := m.network.NewAccount("")
	subs := slices.Repeat([]subscription{{set: "follows:" + account.DID}}, min(m.scaled(s.subscriptions), s.subscriptions))
	if err := m.subscribeAndConnect(ctx, subs, nil); err != nil {
		return err
	}
	frames := make([]frame, m.scaled(s.follows))
	for i := range frames {
		frames[i].data = account.Withhold(simnet.Follow(silentDID(i))).Frame.Encode(int64(i + 1))
	}
	return m.measure(len(frames), func() error {
		if err := (&publisher{measurement: m}).publishAll(ctx, frames, networkRate); err != nil {
			return err
		}
		return m.awaitSet(ctx, len(frames))
	})
}

// A list load is the download and verification of a list.
type list struct{ items int }

func (list) network() simnet.Options { return simnet.Options{} }

// The repository must fit into a quarter of the disk.
func (list) maxDisk() string { return "2GiB" }

func (l list) apply(ctx context.Context, m *measurement) error {
	items, owner := m.scaled(l.items), m.network.NewAccount("")
	record := owner.Write(simnet.List("everyone"))
	owner.Fill(items, func(i int) simnet.Op { return simnet.ListItem(record, silentDID(i)) })
	runtime.GC() // Collect now, rather than during the measurement.
	return m.measure(items, func() error {
		if err := m.program.subscribe(ctx, m, []subscription{{set: record.URI}}, nil); err != nil {
			return err
		}
		return m.awaitSet(ctx, items)
	})
}
