package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"

	"github.com/hookd/hookd"
)

// described is openapi.yaml, made strict: it leaves answers open to new fields, but today's must all be in it.
var described = sync.OnceValue(func() *openapi3.T {
	doc := must(openapi3.NewLoader().LoadFromData([]byte(hookd.OpenAPI)))
	for _, schema := range doc.Components.Schemas {
		closeSchema(schema.Value)
	}
	return doc
})

func closeSchema(s *openapi3.Schema) {
	if len(s.Properties) > 0 {
		s.AdditionalProperties.Has = new(false)
	}
	for _, property := range s.Properties {
		closeSchema(property.Value)
	}
	if s.Items != nil {
		closeSchema(s.Items.Value)
	}
}

var describedRoutes = sync.OnceValue(func() routers.Router { return must(gorillamux.NewRouter(described())) })

// An exchange is a request and the operation that openapi.yaml has for it, if any.
type exchange struct {
	openapi3filter.RequestValidationInput
}

func findExchange(r *http.Request) *exchange {
	var x exchange
	x.Request = r.Clone(context.Background())
	x.Route, x.PathParams, _ = describedRoutes().FindRoute(r)
	x.Options = &openapi3filter.Options{
		AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true, SkipSettingDefaults: true,
	}
	return &x
}

func (x *exchange) lxm() string {
	if x.Route == nil {
		return ""
	}
	return "dev.hookd." + strings.TrimPrefix(x.Route.Operation.OperationID, "dev.hookd.")
}

// check validates the answer, and the request too if it was accepted.
func (x *exchange) check(body string, r reply, nonCanonical bool) error {
	accepted := r.status < http.StatusMultipleChoices
	switch {
	case x.Route == nil && !accepted:
		return conforms("Error", r.body)
	case x.Route == nil && nonCanonical:
		return nil
	case x.Route == nil:
		return fmt.Errorf("status %d from a route that it lacks", r.status)
	case accepted && !nonCanonical:
		if err := x.checkRequest(body); err != nil {
			return err
		}
	}
	return openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &x.RequestValidationInput, Options: x.Options,
		Status: r.status, Header: r.header, Body: io.NopCloser(bytes.NewReader(r.body)),
	})
}

func (x *exchange) checkRequest(body string) error {
	x.Request.Header.Set("Content-Type", "application/json")
	x.Request.Body, x.Request.GetBody = io.NopCloser(strings.NewReader(body)), nil
	return openapi3filter.ValidateRequest(context.Background(), &x.RequestValidationInput)
}

func conforms(schema string, body []byte) error {
	var value any
	err := json.Unmarshal(body, &value)
	return cmp.Or(err, described().Components.Schemas[schema].Value.VisitJSON(value))
}
