// Package hookd carries the files at the top of the repository into the binary, since go:embed
// cannot reach upward. The command is in cmd/hookd.
package hookd

import _ "embed" // for go:embed

// OpenAPI is openapi.yaml, the description of the API and of the webhook body.
//
//go:embed openapi.yaml
var OpenAPI string
