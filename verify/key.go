package verify

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/mr-tron/base58"
	secp256k1 "gitlab.com/yawning/secp256k1-voi"
)

// A curve's number is stored by MarshalBinary, so it must never change.
type curve byte

const (
	k256 curve = 1
	p256 curve = 2
)

const (
	scalarSize    = 32
	pointSize     = 1 + 2*scalarSize // SEC 1, uncompressed
	signatureSize = 2 * scalarSize   // r, then s

	// maxKeyText leaves room for an uncompressed point. Base 58 takes quadratic time to decode.
	maxKeyText = 128
)

var multicodecs = map[string]curve{"\xe7\x01": k256, "\x80\x24": p256}

var legacyTypes = map[string]curve{
	"EcdsaSecp256k1VerificationKey2019": k256,
	"EcdsaSecp256r1VerificationKey2019": p256,
}

var k256Order, _ = new(big.Int).SetString("fffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141", 16)

// highestLowS is half of each curve's order.
var highestLowS = map[curve][]byte{
	k256: new(big.Int).Rsh(k256Order, 1).Bytes(),
	p256: new(big.Int).Rsh(elliptic.P256().Params().N, 1).Bytes(),
}

var errPoint = errors.New("the key is not a point on its curve")

// A Key is a K-256 or P-256 public key. It takes 66 bytes, holds no pointer, and is safe to share.
type Key struct {
	curve curve
	point [pointSize]byte
}

// ParseKey reads the type and publicKeyMultibase of a DID document's verification method.
// The type is Multikey, whose value may be a did:key, or one of the two legacy types that name the curve.
func ParseKey(methodType, multibase string) (*Key, error) {
	c, legacy := legacyTypes[methodType]
	if !legacy && methodType != "Multikey" {
		return nil, fmt.Errorf("unsupported key type %.60q", methodType)
	}
	text, ok := strings.CutPrefix(strings.TrimPrefix(multibase, "did:key:"), "z")
	if !ok || len(text) > maxKeyText {
		return nil, errors.New("the key must be base58btc, starting with z, and of a key's length")
	}
	point, err := base58.Decode(text)
	if err != nil || len(point) < 2 {
		return nil, errors.New("the key is not valid base58btc")
	}
	// No point starts with the bytes of a multicodec, so a legacy type with a Multikey's value is unambiguous.
	if named, ok := multicodecs[string(point[:2])]; ok && (!legacy || named == c) {
		c, point = named, point[2:]
	}
	return newKey(c, point)
}

// newKey takes a compressed or uncompressed point.
func newKey(c curve, point []byte) (*Key, error) {
	key := &Key{curve: c}
	switch c {
	case k256:
		p, err := secp256k1.NewPointFromBytes(point)
		if err != nil || p.IsIdentity() != 0 {
			return nil, errPoint
		}
		if len(point) != pointSize {
			point = p.UncompressedBytes()
		}
		copy(key.point[:], point)
	case p256:
		if x, y := elliptic.UnmarshalCompressed(elliptic.P256(), point); x != nil {
			point = key.point[:]
			point[0] = 4
			x.FillBytes(point[1 : 1+scalarSize])
			y.FillBytes(point[1+scalarSize:])
		}
		if _, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), point); err != nil {
			return nil, errPoint
		}
		copy(key.point[:], point)
	default:
		return nil, errors.New("the key's curve is neither K-256 nor P-256")
	}
	return key, nil
}

// MarshalBinary encodes the key uncompressed, because decompressing a point is slow.
func (k *Key) MarshalBinary() ([]byte, error) {
	return append([]byte{byte(k.curve)}, k.point[:]...), nil
}

// UnmarshalBinary reads what MarshalBinary wrote.
func (k *Key) UnmarshalBinary(data []byte) error {
	if len(data) != 1+pointSize {
		return fmt.Errorf("a stored key has %d bytes, not %d", len(data), 1+pointSize)
	}
	key, err := newKey(curve(data[0]), data[1:])
	if err != nil {
		return err
	}
	*k = *key
	return nil
}

// signed reports whether sig is the key's low-S signature of message.
func (k *Key) signed(message, sig []byte) bool {
	if k == nil || len(sig) != signatureSize || bytes.Compare(sig[scalarSize:], highestLowS[k.curve]) > 0 {
		return false
	}
	digest := sha256.Sum256(message)
	if k.curve == k256 {
		return verifyK256(&k.point, &digest, (*[signatureSize]byte)(sig))
	}
	public, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), k.point[:])
	r, s := new(big.Int).SetBytes(sig[:scalarSize]), new(big.Int).SetBytes(sig[scalarSize:])
	return err == nil && ecdsa.Verify(public, digest[:], r, s)
}
