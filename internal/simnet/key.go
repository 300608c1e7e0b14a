package simnet

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/asn1"
	"fmt"
	"math/big"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"
	k256 "github.com/decred/dcrd/dcrec/secp256k1/v4/ecdsa"
	"github.com/mr-tron/base58"
)

// Curve is a kind of signing key.
type Curve uint8

// The curves that atproto allows.
const (
	K256 Curve = iota
	P256
)

// key is only its secret. The public half is derived on demand, so an idle account costs no curve arithmetic.
type key struct {
	secret [32]byte
	curve  Curve
}

// derive derives an unrelated key.
func (k key) derive(purpose string, curve Curve) key {
	secret := sha256.Sum256(fmt.Appendf(nil, "%x %s", k.secret, purpose))
	secret[0] &= 0x7f // below both group orders
	return key{secret, curve}
}

func (k key) p256() *ecdsa.PrivateKey {
	return must(ecdsa.ParseRawPrivateKey(elliptic.P256(), k.secret[:]))
}

func (k key) order() *big.Int {
	if k.curve == P256 {
		return elliptic.P256().Params().N
	}
	return secp256k1.Params().N
}

// sign returns a deterministic low-S signature, as r and s side by side.
func (k key) sign(message []byte) []byte {
	hash := sha256.Sum256(message)
	sig := make([]byte, 64)
	if k.curve == K256 {
		signature := k256.Sign(secp256k1.PrivKeyFromBytes(k.secret[:]), hash[:])
		r, s := signature.R(), signature.S()
		r.PutBytesUnchecked(sig[:32])
		s.PutBytesUnchecked(sig[32:])
		return sig
	}
	var pair struct{ R, S *big.Int }
	must(asn1.Unmarshal(must(k.p256().Sign(nil, hash[:], crypto.SHA256)), &pair))
	pair.R.FillBytes(sig[:32])
	pair.S.FillBytes(sig[32:])
	if pair.S.Cmp(new(big.Int).Rsh(k.order(), 1)) > 0 {
		k.negateS(sig)
	}
	return sig
}

// negateS turns a low-S signature into its high-S twin, or back.
func (k key) negateS(sig []byte) {
	s := new(big.Int).SetBytes(sig[32:])
	s.Sub(k.order(), s).FillBytes(sig[32:])
}

// public returns the key as a DID document gives it.
func (k key) public(legacy bool) (methodType, multibase string) {
	var point, codec []byte
	if k.curve == P256 {
		methodType, codec = "EcdsaSecp256r1VerificationKey2019", []byte{0x80, 0x24}
		point = must(k.p256().PublicKey.Bytes())
	} else {
		methodType, codec = "EcdsaSecp256k1VerificationKey2019", []byte{0xe7, 0x01}
		point = secp256k1.PrivKeyFromBytes(k.secret[:]).PubKey().SerializeUncompressed()
	}
	if legacy {
		return methodType, "z" + base58.Encode(point)
	}
	point[0] = 2 + point[64]&1
	return "Multikey", "z" + base58.Encode(append(codec, point[:33]...))
}
