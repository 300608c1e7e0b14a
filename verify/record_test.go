package verify_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/verify"
)

// recordProofs makes a repository whose even keys below 200 hold a post.
func recordProofs(t testing.TB) (a *simnet.Account, key *verify.Key, proofOf func(rkey int) (path string, car []byte)) {
	network, err := simnet.New(simnet.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(network.Close)
	a = network.NewAccount("")
	a.Fill(100, func(i int) simnet.Op {
		return simnet.Put(simnet.Posts, fmt.Sprint(2*i), simnet.Record{"text": fmt.Sprint("post ", 2*i, ".")})
	})
	if key, err = verify.ParseKey(a.PublicKey()); err != nil {
		t.Fatal(err)
	}
	return a, key, func(rkey int) (string, []byte) {
		answer := httptest.NewRecorder()
		target := fmt.Sprintf("/xrpc/com.atproto.sync.getRecord?did=%s&collection=%s&rkey=%d", a.DID, simnet.Posts, rkey)
		network.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, target, nil))
		return fmt.Sprint(simnet.Posts, "/", rkey), answer.Body.Bytes()
	}
}

func TestRecordNeedsEveryBlockOfItsProof(t *testing.T) {
	a, key, proofOf := recordProofs(t)
	for rkey := range 30 {
		path, car := proofOf(rkey)
		cid, record, err := verify.Record(car, a.DID, path, key, time.Now())
		if exists := rkey%2 == 0; err != nil || (cid != nil) != exists || bytes.Contains(record, fmt.Append(nil, "post ", rkey, ".")) != exists {
			t.Fatalf("%s gave %q, %v", path, record, err)
		}
		for start := 0; start < len(car); {
			size, n := binary.Uvarint(car[start:])
			end := start + n + int(size)
			_, _, err := verify.Record(slices.Concat(car[:start], car[end:]), a.DID, path, key, time.Now())
			if _, rejected := errors.AsType[verify.Rejection](err); !rejected {
				t.Errorf("%s without the section at %d gave %v", path, start, err)
			}
			start = end
		}
	}
}

func TestRecordNeedsItsAuthorsSignature(t *testing.T) {
	a, key, proofOf := recordProofs(t)
	path, car := proofOf(0)
	if _, _, err := verify.Record(car, "did:plc:other", path, key, time.Now()); err == nil {
		t.Error("it proved another account's record")
	}
	a.RotateKey(simnet.K256)
	_, car = proofOf(0)
	if _, _, err := verify.Record(car, a.DID, path, key, time.Now()); !errors.Is(err, verify.ErrSignature) {
		t.Errorf("another key gave %v", err)
	}
}

func FuzzRecord(f *testing.F) {
	a, key, proofOf := recordProofs(f)
	path, car := proofOf(8)
	_, neighbours := proofOf(9)
	f.Add(car)
	f.Add(neighbours)
	f.Fuzz(func(t *testing.T, car []byte) {
		if _, record, err := verify.Record(car, a.DID, path, key, time.Now()); err == nil && !bytes.Contains(record, []byte("post 8.")) {
			t.Errorf("it proved %q", record)
		}
	})
}
