package deliver

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	secretPrefix = "whsec_"
	minKeyBytes  = 24
	maxKeyBytes  = 64

	headerID        = "Webhook-Id"
	headerTimestamp = "Webhook-Timestamp"
	headerSignature = "Webhook-Signature"
)

// NewSecret returns a random signing secret.
func NewSecret() string {
	var key [32]byte
	rand.Read(key[:])
	return secretPrefix + base64.StdEncoding.EncodeToString(key[:])
}

// CheckSecret says why a signing secret will not do, without quoting it. A secret is whsec_ and
// the base64 of 24 to 64 bytes.
func CheckSecret(secret string) error {
	_, err := secretKey(secret)
	return err
}

func secretKey(secret string) ([]byte, error) {
	encoded, ok := strings.CutPrefix(secret, secretPrefix)
	if !ok {
		return nil, errors.New("a secret must start with " + secretPrefix)
	}
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || strings.ContainsAny(encoded, "\r\n") { // Go skips line breaks, but other decoders do not.
		return nil, errors.New("a secret must be standard base64 after " + secretPrefix + ", with its padding and no spaces")
	}
	if len(key) < minKeyBytes || len(key) > maxKeyBytes {
		return nil, fmt.Errorf("a secret must hold %d to %d bytes, not %d", minKeyBytes, maxKeyBytes, len(key))
	}
	return key, nil
}

// sign adds the Standard Webhooks headers. That project's library copies the body several times for
// each signature, so only the tests use it, to check the result.
func sign(h http.Header, b *batch, now time.Time) error {
	secrets := []string{b.target.Secret, b.target.OldSecret}
	if b.target.OldSecret == "" || !now.Before(b.target.OldSecretUntil) {
		secrets = secrets[:1]
	}
	timestamp := strconv.FormatInt(now.Unix(), 10)
	signatures := make([]string, 0, 2)
	for _, secret := range secrets {
		key, err := secretKey(secret)
		if err != nil {
			return err
		}
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(b.id + "." + timestamp + "."))
		mac.Write(b.body)
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	h.Set(headerID, b.id)
	h.Set(headerTimestamp, timestamp)
	h.Set(headerSignature, strings.Join(signatures, " "))
	return nil
}
