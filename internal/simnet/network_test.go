package simnet

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/hookd/hookd/subscribe"
	"github.com/hookd/hookd/verify"
)

func start(t testing.TB, o Options) *Network {
	t.Helper()
	n, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.Close)
	return n
}

func keyOf(methodType, multibase string) *verify.Key {
	return must(verify.ParseKey(methodType, multibase))
}

// history reads all that a stream has published.
func history(t *testing.T, s *Stream, url string, labels bool) (frames []*subscribe.Frame) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	reader := subscribe.Stream{
		URL: url, Labels: labels, From: subscribe.Position{Time: time.Unix(1, 0)},
		OnReject: func(reason string) { t.Errorf("a frame was refused: %s", reason) },
		OnFrame: func(f *subscribe.Frame) error {
			if frames = append(frames, f.CopyTo(new(subscribe.Frame))); f.Seq == s.Seq() {
				return io.EOF
			}
			return nil
		},
	}
	if err := reader.Run(ctx); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return frames
}

func verifyFrame(f *subscribe.Frame, key *verify.Key) (verify.Result, error) {
	c := verify.Commit{DID: f.DID, Rev: f.Rev, CID: f.Commit, PrevData: f.PrevData, Blocks: f.Blocks}
	for _, op := range f.Ops {
		c.Ops = append(c.Ops, verify.Op{Action: op.Action, Path: op.Path, CID: op.CID, Prev: op.Prev})
	}
	return new(verify.Verifier).Commit(&c, key, time.Now())
}

func TestCommitsVerifyAndChain(t *testing.T) {
	for _, shared := range []bool{false, true} {
		n := start(t, Options{SharedRepos: shared})
		accounts := []*Account{
			n.NewAccount("a.test"), n.NewAccount("b.test", WithCurve(P256)),
			n.NewAccount("", WithLegacyKey()), n.NewAccount("", WithCurve(P256), WithLegacyKey()),
		}
		traffic := n.NewTraffic(accounts)
		for range 200 {
			traffic.Next()
		}
		for _, a := range accounts {
			a.Commit()
			a.Commit(Put(Posts, "k", Record{"n": 1}), Put(Posts, "k", Record{"n": 2}), Post("another"))
			a.Commit(Delete(Posts, "k"), Put(Posts, "k", Record{"n": 3}))
			a.Deactivate()
			a.Activate()
			a.Reset(Post("afresh"))
			for _, w := range a.Records() {
				a.Write(w.Delete())
			}
		}
		roots := map[string][]byte{}
		for _, f := range history(t, n.Relay, n.URL, false) {
			if f.Kind != subscribe.Commit && f.Kind != subscribe.Sync {
				continue
			}
			did := string(f.DID)
			result, err := verifyFrame(f, keyOf(n.Account(did).PublicKey()))
			if err != nil || f.Kind == subscribe.Commit && (!result.Complete || result.Refused > 0) {
				t.Fatalf("frame %d: %+v, %v", f.Seq, result, err)
			}
			if root := roots[did]; f.Kind == subscribe.Commit && root != nil && !bytes.Equal(root, f.PrevData) {
				t.Fatalf("frame %d does not follow the commit before", f.Seq)
			}
			roots[did] = result.Data
		}
	}
}

func TestForgeriesProveNothing(t *testing.T) {
	n := start(t, Options{})
	a := n.NewAccount("")
	for _, how := range []Forgery{WrongKey, HighS, AlteredRecord, InventedOp} {
		a.Forge(how, Post("forged"))
	}
	for _, f := range history(t, n.Relay, n.URL, false) {
		if result, err := verifyFrame(f, keyOf(a.PublicKey())); err == nil && len(result.Ops) > 0 {
			t.Errorf("forgery %d was believed", f.Seq-1)
		}
	}
}

func TestGetRepo(t *testing.T) {
	n := start(t, Options{})
	a := n.NewAccount("")
	a.Fill(500, func(int) Op { return Post("old") })
	since := a.Rev()
	recent := a.Commit(Post("new"), Follow(a.DID)).Writes
	slices.SortFunc(recent, func(a, b Written) int { return bytes.Compare([]byte(a.URI), []byte(b.URI)) })

	for query, want := range map[string][]Written{"": a.Records(), "&since=" + since: recent} {
		resp, err := http.Get(n.URL + "/xrpc/com.atproto.sync.getRepo?did=" + a.DID + query)
		if err != nil {
			t.Fatal(err)
		}
		car := must(io.ReadAll(resp.Body))
		resp.Body.Close()
		repo, err := verify.OpenRepo(bytes.NewReader(car), int64(len(car)), a.DID, keyOf(a.PublicKey()), time.Now())
		if err != nil || repo.Rev != a.Rev() {
			t.Fatalf("%q: %+v, %v", query, repo, err)
		}
		var got [][]byte
		missing, err := repo.Walk("", func(_ string, _, record []byte) error {
			got = append(got, bytes.Clone(record))
			return nil
		})
		same := slices.EqualFunc(got, want, func(record []byte, w Written) bool { return bytes.Equal(record, w.Block) })
		if err != nil || !same || (missing == 0) != (query == "") {
			t.Errorf("%q: %d records, want %d; %d missing; %v", query, len(got), len(want), missing, err)
		}
	}
}

func TestLabels(t *testing.T) {
	n := start(t, Options{})
	l := n.NewLabeler("mod.test")
	post := l.Write(Post("hello"))
	l.Label(
		Label{URI: post.URI, CID: post.CID, Val: "good", Exp: time.Now().Add(time.Hour)},
		Label{URI: l.DID, Val: "good", Neg: true}, Label{URI: l.DID, Val: "good", SignNegFalse: true},
		Label{URI: l.DID, Val: "forged", WrongKey: true}, Label{URI: l.DID, Val: "forged", Src: "did:web:other.example"},
	)
	var accepted []string
	for _, raw := range history(t, l.Stream, l.URL, true)[0].Labels {
		if label, err := verify.CheckLabel(raw, l.DID, keyOf(l.LabelKey())); err == nil {
			accepted = append(accepted, label.Val)
		}
	}
	if !slices.Equal(accepted, []string{"good", "good", "good"}) {
		t.Errorf("accepted %q", accepted)
	}
}
