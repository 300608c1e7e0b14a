//go:build libsecp256k1

package verify

/*
#cgo LDFLAGS: -lsecp256k1
#cgo noescape verify_signature
#cgo nocallback verify_signature
#include <secp256k1.h>

// One C function does every step, because each call from Go to C is slow.
static int verify_signature(const unsigned char *point, const unsigned char *digest, const unsigned char *compact) {
	const secp256k1_context *ctx = secp256k1_context_static;
	secp256k1_pubkey key;
	secp256k1_ecdsa_signature sig;
	if (!secp256k1_ec_pubkey_parse(ctx, &key, point, 65) || !secp256k1_ecdsa_signature_parse_compact(ctx, &sig, compact)) {
		return 0;
	}
	secp256k1_ecdsa_signature_normalize(ctx, &sig, &sig);
	return secp256k1_ecdsa_verify(ctx, &sig, digest, &key);
}
*/
import "C"

import "crypto/sha256"

// The library asks for its self-test before the static context is used.
func init() { C.secp256k1_selftest() }

// verifyK256 checks a signature whose s may be high or low.
func verifyK256(point *[pointSize]byte, digest *[sha256.Size]byte, sig *[signatureSize]byte) bool {
	return C.verify_signature((*C.uchar)(&point[0]), (*C.uchar)(&digest[0]), (*C.uchar)(&sig[0])) == 1
}
