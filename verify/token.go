package verify

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

const (
	maxTokenSize = 8192
	maxTokenID   = 256
	maxTokenLife = time.Hour
	clockSkew    = time.Minute

	serviceFragment = "#hookd"
	signingKeyID    = "#atproto"
)

// otherTokenTypes are refused: the same keys sign them, for other purposes.
var otherTokenTypes = []string{"at+jwt", "refresh+jwt", "dpop+jwt"}

var tokenParser = jwt.NewParser(jwt.WithStrictDecoding())

// The parser refuses an algorithm that is not registered.
func init() { jwt.RegisterSigningMethod(es256k{}.Alg(), func() jwt.SigningMethod { return es256k{} }) }

// A Token is a service-auth JWT whose claims are acceptable. Until Verify succeeds, anyone may have written it.
type Token struct {
	Issuer string // a DID
	ID     string // the jti, which the caller must accept only once in the 61 minutes that a token can last

	alg       string
	signed    string
	signature []byte
}

type tokenClaims struct {
	jwt.RegisteredClaims
	Method string `json:"lxm"`
}

// ParseToken checks all that needs no key: that the JWT is meant for serviceDID and the lexicon
// method, and valid at now. The caller can thus turn an issuer away before looking it up.
// Errors are written for whoever sent the token.
func ParseToken(token string, serviceDID, method string, now time.Time) (*Token, error) {
	if len(token) > maxTokenSize {
		return nil, fmt.Errorf("the token is over %d bytes: send one from com.atproto.server.getServiceAuth", maxTokenSize)
	}
	var claims tokenClaims
	parsed, _, err := tokenParser.ParseUnverified(token, &claims)
	// An unknown algorithm makes a token unverifiable; checkHeader has the better message for that.
	if err != nil && !errors.Is(err, jwt.ErrTokenUnverifiable) {
		return nil, errors.New("the token is not a well-formed JWT: send one from com.atproto.server.getServiceAuth")
	}
	if err := checkHeader(parsed.Header); err != nil {
		return nil, err
	}
	if err := claims.checkPurpose(serviceDID, method); err != nil {
		return nil, err
	}
	if err := claims.checkTimes(now); err != nil {
		return nil, err
	}
	return &Token{
		Issuer: claims.Issuer, ID: claims.ID,
		alg: parsed.Method.Alg(), signed: token[:strings.LastIndexByte(token, '.')], signature: parsed.Signature,
	}, nil
}

func checkHeader(header map[string]any) error {
	typ, _ := header["typ"].(string)
	if typ = strings.TrimPrefix(strings.ToLower(typ), "application/"); slices.Contains(otherTokenTypes, typ) {
		return fmt.Errorf("a token with typ %s is for your PDS only: send one from com.atproto.server.getServiceAuth", typ)
	}
	if alg, _ := header["alg"].(string); alg != (es256k{}).Alg() && alg != jwt.SigningMethodES256.Alg() {
		return fmt.Errorf("the token's alg is %.20q: it must be ES256K or ES256", alg)
	}
	if kid, ok := header["kid"]; ok && kid != signingKeyID {
		return fmt.Errorf("the token's kid must be %s, or absent", signingKeyID)
	}
	if _, ok := header["crit"]; ok {
		return errors.New("the token's header must not have crit")
	}
	return nil
}

func (c *tokenClaims) checkPurpose(serviceDID, method string) error {
	switch {
	case !syntax.IsDID(c.Issuer):
		return fmt.Errorf("the token's iss is %.100q: it must be a DID, with no fragment", c.Issuer)
	case len(c.Audience) != 1 || strings.TrimSuffix(c.Audience[0], serviceFragment) != serviceDID:
		return fmt.Errorf("the token's aud is %.100q: ask for one with aud=%s", strings.Join(c.Audience, ", "), serviceDID)
	case c.Method == "" || c.Method != method:
		return fmt.Errorf("the token's lxm is %.100q: ask for one with lxm=%s", c.Method, method)
	case c.ID == "" || len(c.ID) > maxTokenID:
		return fmt.Errorf("the token needs a jti: a random string of at most %d bytes", maxTokenID)
	}
	return nil
}

// checkTimes is not left to jwt.Validator, whose leeway would also extend exp.
func (c *tokenClaims) checkTimes(now time.Time) error {
	latestStart := now.Add(clockSkew)
	switch {
	case c.ExpiresAt == nil:
		return errors.New("the token needs an exp, in seconds since 1970")
	case !now.Before(c.ExpiresAt.Time):
		return fmt.Errorf("the token expired (exp) %s ago: get a new one", now.Sub(c.ExpiresAt.Time).Round(time.Second))
	case c.ExpiresAt.After(latestStart.Add(maxTokenLife)):
		return errors.New("the token's exp is more than an hour ahead: ask for a shorter one, in seconds since 1970")
	case c.IssuedAt != nil && c.IssuedAt.After(latestStart):
		return errors.New("the token's iat is more than a minute ahead: check the issuer's clock")
	case c.NotBefore != nil && c.NotBefore.After(latestStart):
		return errors.New("the token's nbf is more than a minute ahead: send it later")
	}
	return nil
}

// Verify checks that key, the issuer's #atproto key, signed the token. Unlike a commit's, the
// signature may be high-S, since common JWT libraries do not normalise it. An error wraps [ErrSignature].
func (t *Token) Verify(key *Key) error {
	if t.verify(key) != nil {
		return fmt.Errorf("%w: the token must be signed by the %s key of %s", ErrSignature, signingKeyID, t.Issuer)
	}
	return nil
}

func (t *Token) verify(key *Key) error {
	if t.alg == (es256k{}).Alg() {
		return es256k{}.Verify(t.signed, t.signature, key)
	}
	if key == nil || key.curve != p256 {
		return jwt.ErrInvalidKeyType
	}
	public, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), key.point[:])
	if err != nil {
		return err
	}
	return jwt.SigningMethodES256.Verify(t.signed, t.signature, public)
}

// es256k is the jwt.SigningMethod for K-256, which golang-jwt lacks. It takes a *Key, and only verifies.
type es256k struct{}

func (es256k) Alg() string { return "ES256K" }

func (es256k) Sign(string, any) ([]byte, error) { return nil, errors.ErrUnsupported }

func (es256k) Verify(signed string, sig []byte, key any) error {
	k, _ := key.(*Key)
	if k == nil || k.curve != k256 {
		return jwt.ErrInvalidKeyType
	}
	digest := sha256.Sum256([]byte(signed))
	if len(sig) != signatureSize || !verifyK256(&k.point, &digest, (*[signatureSize]byte)(sig)) {
		return jwt.ErrECDSAVerification
	}
	return nil
}
