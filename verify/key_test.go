package verify

import (
	"bytes"
	"crypto/ecdh"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"
	"github.com/decred/dcrd/dcrec/secp256k1/v4/ecdsa"
	"github.com/mr-tron/base58"

	"github.com/hookd/hookd/internal/simnet"
)

func TestSignatureVectors(t *testing.T) {
	for _, v := range sharedList[struct {
		Comment, MessageBase64, SignatureBase64, DIDDocSuite, PublicKeyDID, PublicKeyMultibase string
		ValidSignature                                                                         bool
	}](t, "interop/crypto/signature-fixtures.json") {
		key := must(ParseKey("Multikey", v.PublicKeyDID))
		if *key != *must(ParseKey(v.DIDDocSuite, v.PublicKeyMultibase)) {
			t.Errorf("%s: the two forms give different keys", v.Comment)
		}
		b64 := base64.RawStdEncoding.DecodeString
		if got := key.signed(must(b64(v.MessageBase64)), must(b64(v.SignatureBase64))); got != v.ValidSignature {
			t.Errorf("%s: got %v", v.Comment, got)
		}
	}
}

func TestDIDKeyVectors(t *testing.T) {
	type vector struct{ PrivateKeyBytesHex, PrivateKeyBytesBase58, PublicDIDKey string }
	compare := func(v vector, c curve, point []byte) {
		if *must(ParseKey("Multikey", v.PublicDIDKey)) != (Key{c, [pointSize]byte(point)}) {
			t.Errorf("%s is not its private key's", v.PublicDIDKey)
		}
	}
	for _, v := range sharedList[vector](t, "interop/crypto/w3c_didkey_K256.json") {
		compare(v, k256, secp256k1.PrivKeyFromBytes(must(hex.DecodeString(v.PrivateKeyBytesHex))).PubKey().SerializeUncompressed())
	}
	for _, v := range sharedList[vector](t, "interop/crypto/w3c_didkey_P256.json") {
		compare(v, p256, must(ecdh.P256().NewPrivateKey(must(base58.Decode(v.PrivateKeyBytesBase58)))).PublicKey().Bytes())
	}
}

func TestEveryKindOfKeyVerifiesAfterStorage(t *testing.T) {
	n := newNetwork(t, simnet.Options{})
	for _, c := range []simnet.Curve{simnet.K256, simnet.P256} {
		for _, a := range []*simnet.Account{n.NewAccount("", simnet.WithCurve(c)), n.NewAccount("", simnet.WithCurve(c), simnet.WithLegacyKey())} {
			stored := must(must(ParseKey(a.PublicKey())).MarshalBinary())
			var key Key
			if err := key.UnmarshalBinary(stored); err != nil {
				t.Fatal(err)
			}
			var v Verifier
			_, err := v.Commit(fromSimnet(a.Commit(simnet.Post("true"))), &key, time.Now())
			wantRejection(t, err, "")
			for _, how := range []simnet.Forgery{simnet.HighS, simnet.WrongKey} {
				_, err = v.Commit(fromSimnet(a.Forge(how, simnet.Post("false"))), &key, time.Now())
				wantRejection(t, err, ErrSignature)
			}
			stored[9]++
			if key.UnmarshalBinary(stored) == nil || key.UnmarshalBinary(nil) == nil {
				t.Error("loaded a damaged key")
			}
		}
	}
}

func TestParseKeyRefuses(t *testing.T) {
	text := func(parts ...string) string { return "z" + base58.Encode([]byte(strings.Join(parts, ""))) }
	point := string(testPrivate.PubKey().SerializeCompressed())
	for name, in := range map[string][2]string{
		"unknown type":      {"JsonWebKey", text("\xe7\x01", point)},
		"another base":      {"Multikey", "f00"},
		"empty":             {"Multikey", "z"},
		"not base 58":       {"Multikey", "z0OIl"},
		"vast":              {"Multikey", "z" + strings.Repeat("Q", 1<<20)},
		"no multicodec":     {"Multikey", text(point)},
		"Ed25519":           {"Multikey", text("\xed\x01", point[1:])},
		"infinity":          {"Multikey", text("\xe7\x01\x00")},
		"outside K-256":     {"Multikey", text("\xe7\x01\x02", strings.Repeat("\xff", 32))},
		"outside P-256":     {"Multikey", text("\x80\x24\x02", strings.Repeat("\xff", 32))},
		"the other's point": {"EcdsaSecp256r1VerificationKey2019", text(string(testKey.point[:]))},
		"the other's codec": {"EcdsaSecp256r1VerificationKey2019", text("\xe7\x01", point)},
	} {
		if _, err := ParseKey(in[0], in[1]); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestDegenerateSignatures(t *testing.T) {
	p256Key := must(ParseKey(newNetwork(t, simnet.Options{}).NewAccount("", simnet.WithCurve(simnet.P256)).PublicKey()))
	for _, key := range []*Key{nil, {}, testKey, p256Key} {
		for _, sig := range [][]byte{nil, make([]byte, 63), make([]byte, 64), bytes.Repeat([]byte{0xff}, 64)} {
			if key.signed(nil, sig) {
				t.Errorf("accepted %x", sig)
			}
		}
	}
}

func BenchmarkK256(b *testing.B) {
	digest := sha256.Sum256(nil)
	sig := (*[signatureSize]byte)(ecdsa.SignCompact(testPrivate, digest[:], false)[1:])
	decred := ecdsa.Sign(testPrivate, digest[:])
	public := testPrivate.PubKey()
	run := func(name string, verify func() bool) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if !verify() {
					b.Fatal("refused")
				}
			}
		})
	}
	run("this build", func() bool { return verifyK256(&testKey.point, &digest, sig) })
	run("voi", func() bool { return verifyK256Go(&testKey.point, &digest, sig) })
	run("decred", func() bool { return decred.Verify(digest[:], public) })
}
