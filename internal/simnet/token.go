package simnet

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"time"
)

// JWT is a service-auth token before it is signed.
type JWT struct {
	Header, Claims map[string]any
	HighS          bool
}

// Token returns a service-auth JWT as getServiceAuth makes it: good for a minute, with a fresh
// jti. Each edit may change it before it is signed.
func (a *Account) Token(audience, method string, edits ...func(*JWT)) string {
	a.mu.Lock()
	k := a.key
	a.mu.Unlock()
	algorithm := "ES256K"
	if k.curve == P256 {
		algorithm = "ES256"
	}
	now := time.Now().Unix()
	t := JWT{
		Header: object{"typ": "JWT", "alg": algorithm},
		Claims: object{"iss": a.DID, "aud": audience, "lxm": method, "iat": now, "exp": now + 60, "jti": rand.Text()},
	}
	for _, edit := range edits {
		edit(&t)
	}
	part := base64.RawURLEncoding.EncodeToString
	signed := part(must(json.Marshal(t.Header))) + "." + part(must(json.Marshal(t.Claims)))
	sig := k.sign([]byte(signed))
	if t.HighS {
		k.negateS(sig)
	}
	return signed + "." + part(sig)
}
