//go:build libsecp256k1

package verify

import (
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"
	"github.com/decred/dcrd/dcrec/secp256k1/v4/ecdsa"
)

func TestLibraryAgreesWithGo(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	agree := func(point [pointSize]byte, digest [32]byte, sig [signatureSize]byte) bool {
		got := verifyK256(&point, &digest, &sig)
		if got != verifyK256Go(&point, &digest, &sig) {
			t.Fatalf("only the library says %v of key %x, digest %x, signature %x", got, point, digest, sig)
		}
		return got
	}
	edges := [][32]byte{{}, {31: 1}}
	for _, around := range []*big.Int{k256Order, new(big.Int).Rsh(k256Order, 1), secp256k1.Params().P} {
		for _, step := range []int64{-1, 0, 1} {
			edges = append(edges, [32]byte(new(big.Int).Add(around, big.NewInt(step)).Bytes()))
		}
	}
	for round := range 200 {
		var secret, digest [32]byte
		must(random.Read(secret[:]))
		must(random.Read(digest[:]))
		if round < len(edges) {
			digest = edges[round]
		}
		private := secp256k1.PrivKeyFromBytes(secret[:])
		point := [pointSize]byte(private.PubKey().SerializeUncompressed())
		sig := [signatureSize]byte(ecdsa.SignCompact(private, digest[:], false)[1:])
		high := sig
		new(big.Int).Sub(k256Order, new(big.Int).SetBytes(sig[32:])).FillBytes(high[32:])
		if !agree(point, digest, sig) || !agree(point, digest, high) {
			t.Fatal("refused a true signature")
		}

		badPoint, badDigest, badSig, edgeR, edgeS := point, digest, sig, sig, sig
		badPoint[1+round%64] ^= 1
		badDigest[round%32] ^= 1
		badSig[round%64] ^= 1
		copy(edgeR[:32], edges[round%len(edges)][:])
		copy(edgeS[32:], edges[round%len(edges)][:])
		if agree(badPoint, digest, sig) || agree(point, badDigest, sig) || agree(point, digest, badSig) ||
			agree(point, digest, edgeR) || agree(point, digest, edgeS) {
			t.Fatal("accepted a false signature")
		}
	}

	// With the generator as the key and r = -digest, the point to compare with r is infinity.
	generator := [pointSize]byte(secp256k1.PrivKeyFromBytes([]byte{1}).PubKey().SerializeUncompressed())
	if agree(generator, [32]byte(new(big.Int).Sub(k256Order, big.NewInt(1)).Bytes()), [signatureSize]byte{31: 1, 63: 1}) {
		t.Fatal("accepted the point at infinity")
	}
}
