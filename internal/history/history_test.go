package history

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/pds"
	"github.com/hookd/hookd/internal/guard"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/verify"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newNetwork(t *testing.T) (*simnet.Network, *downloads) {
	network := must(simnet.New(simnet.Options{}))
	t.Cleanup(network.Close)
	resolver := identity.New(identity.Options{PLC: network.URL})
	t.Cleanup(resolver.Close)
	return network, newDownloads(pds.NewClient(guard.Policy{AllowPrivate: true}.Client()), resolver, t.TempDir(), 1<<20)
}

func open(t *testing.T, all *downloads, key downloadKey, notBefore time.Time) (*verify.Repo, func()) {
	t.Helper()
	repo, closeRepo, err := all.open(t.Context(), "owner", key, notBefore)
	if err != nil {
		t.Fatal(err)
	}
	return repo, closeRepo
}

func TestADownloadIsSharedIfItIsNewEnoughAndLeavesNoFile(t *testing.T) {
	network, all := newNetwork(t)
	alice, asked := network.NewAccount(""), time.Now()
	if err := os.WriteFile(filepath.Join(all.folder, "hookd-download-killed"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	all.removeLeftovers()
	first, closeFirst := open(t, all, downloadKey{did: alice.DID}, asked)
	second, closeSecond := open(t, all, downloadKey{did: alice.DID}, asked)
	alice.Write(simnet.Post("later"))
	third, closeThird := open(t, all, downloadKey{did: alice.DID}, time.Now())
	if first != second || third.Rev != alice.Rev() || network.PDS.Downloads(alice.DID) != 2 {
		t.Errorf("%d downloads gave the revs %s, %s and %s", network.PDS.Downloads(alice.DID), first.Rev, second.Rev, third.Rev)
	}
	closeFirst()
	closeSecond()
	closeThird()
	if files := must(os.ReadDir(all.folder)); len(files) > 0 || all.bytes.Load() != 0 {
		t.Errorf("%v and %d bytes are left", files, all.bytes.Load())
	}
}

func TestADownloadThatItsStarterCancelsIsMadeAgainForTheOthers(t *testing.T) {
	network, all := newNetwork(t)
	key, asked := downloadKey{did: network.NewAccount("").DID}, make(chan struct{})
	network.PDS.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		network.PDS.Intercept(nil)
		close(asked)
		<-r.Context().Done()
		return true
	})
	ctx, cancel := context.WithCancel(t.Context())
	go func() { _, _, _ = all.open(ctx, "guest", key, time.Time{}) }()
	<-asked
	go func() {
		defer cancel()
		for tick, readers := time.Tick(time.Millisecond), 0; readers < 2; <-tick {
			all.mu.Lock()
			readers = all.latest[key].readers
			all.mu.Unlock()
		}
	}()
	_, closeRepo := open(t, all, key, time.Time{})
	closeRepo()
}

func TestARepairSendsNoOldRecordsEvenIfThePDSDoes(t *testing.T) {
	for _, ignoresSince := range []bool{false, true} {
		network, all := newNetwork(t)
		network.PDS.IgnoreSince(ignoresSince)
		alice := network.NewAccount("")
		alice.Fill(300, func(int) simnet.Op { return simnet.Post("old") })
		since := alice.Commit(simnet.Post("the last that was read")).Rev
		missed := alice.Write(simnet.Post("missed"))
		repo, closeRepo := open(t, all, downloadKey{alice.DID, since}, time.Now())
		wanted := must(keysToRepair(&repository{walk: repo.Walk}, since))
		var sent []string
		must(repo.Walk("", func(path string, _, _ []byte) error {
			if _, rkey, _ := strings.Cut(path, "/"); wanted(rkey) {
				sent = append(sent, rkey)
			}
			return nil
		}))
		closeRepo()
		if !slices.Equal(sent, []string{missed.RKey}) {
			t.Errorf("with since ignored (%v), %d records would be sent", ignoresSince, len(sent))
		}
	}
}
