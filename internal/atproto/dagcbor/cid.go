package dagcbor

import (
	"crypto/sha256"
	"encoding/base32"
)

// CIDSize is the length of a binary CID of the kinds that atproto allows.
const CIDSize = 4 + sha256.Size

// A CID starts with its version, its codec, and its hash's code and length.
const (
	cborPrefix = "\x01\x71\x12\x20"
	rawPrefix  = "\x01\x55\x12\x20"
)

var base32Lower = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// IsCID reports whether cid is of a kind that atproto allows: version 1 and SHA-256, of DAG-CBOR or raw bytes.
func IsCID(cid []byte) bool {
	return len(cid) == CIDSize && (string(cid[:4]) == cborPrefix || string(cid[:4]) == rawPrefix)
}

// Sum returns the binary CID of a DAG-CBOR block.
func Sum(block []byte) []byte { return AppendSum(make([]byte, 0, CIDSize), block) }

// AppendSum appends the binary CID of a DAG-CBOR block.
func AppendSum(dst, block []byte) []byte {
	digest := sha256.Sum256(block)
	return append(append(dst, cborPrefix...), digest[:]...)
}

// AppendCID appends the text form of a binary version 1 CID, without quotes.
func AppendCID(dst, cid []byte) []byte {
	return base32Lower.AppendEncode(append(dst, 'b'), cid)
}
