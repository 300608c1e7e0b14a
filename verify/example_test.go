package verify_test

import (
	"fmt"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/subscribe"
	"github.com/hookd/hookd/verify"
)

// A Verifier checks a commit from the firehose against the key in its account's DID document.
func Example() {
	network, err := simnet.New(simnet.Options{}) // It stands in for real accounts.
	if err != nil {
		panic(err)
	}
	defer network.Close()
	alice := network.NewAccount("alice.test")
	honest, forged := alice.Commit(simnet.Post("hello")), alice.Forge(simnet.WrongKey, simnet.Post("send money"))

	key, err := verify.ParseKey(alice.PublicKey())
	if err != nil {
		panic(err)
	}
	var verifier verify.Verifier
	for _, message := range [][]byte{honest.Frame.Encode(1), forged.Frame.Encode(2)} {
		var f subscribe.Frame
		if err := f.Parse(message); err != nil {
			panic(err)
		}
		commit := verify.Commit{DID: f.DID, Rev: f.Rev, CID: f.Commit, PrevData: f.PrevData, Blocks: f.Blocks}
		for _, op := range f.Ops {
			commit.Ops = append(commit.Ops, verify.Op{Action: op.Action, Path: op.Path, CID: op.CID, Prev: op.Prev})
		}
		result, err := verifier.Commit(&commit, key, time.Now())
		fmt.Printf("proved: %d, complete: %v, error: %v\n", len(result.Ops), result.Complete, err)
	}
	// Output:
	// proved: 1, complete: true, error: <nil>
	// proved: 0, complete: false, error: bad_signature
}
