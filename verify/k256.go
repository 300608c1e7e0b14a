package verify

import (
	"crypto/sha256"

	"gitlab.com/yawning/secp256k1-voi/secec"
)

// verifyK256Go checks a signature whose s may be high or low.
func verifyK256Go(point *[pointSize]byte, digest *[sha256.Size]byte, sig *[signatureSize]byte) bool {
	public, err := secec.NewPublicKey(point[:])
	if err != nil {
		return false
	}
	r, s, err := secec.ParseCompactSignature(sig[:])
	return err == nil && public.VerifyRaw(digest[:], r, s)
}
