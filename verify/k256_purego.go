//go:build !libsecp256k1

package verify

var verifyK256 = verifyK256Go
