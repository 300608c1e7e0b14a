package subsfile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

// An Exported is the file that a server matches now. It holds no secrets, and leaves out what is at its default.
type Exported struct {
	Subscriptions []exportedSubscription `json:"subscriptions"`
	Sets          map[string][]string    `json:"sets,omitempty"`

	HasHidden bool `json:"-"` // whether wire.Hidden stands for a header's value or a part of a URL
	Others    int  `json:"-"` // how many subscriptions were left out because they are other owners'

	handles map[string]string // by DID
}

type exportedSubscription struct {
	ID       string            `json:"id,omitempty"`
	Name     string            `json:"name,omitempty"`
	URL      string            `json:"url"`
	Filters  []match.Filter    `json:"filters"`
	Backfill *wire.Backfill    `json:"backfill,omitempty"`
	Include  []string          `json:"include,omitempty"`
	Format   string            `json:"format,omitempty"`
	Body     string            `json:"body,omitempty"`
	Headers  map[string]string `json:"headers,omitempty"`
	Batch    wire.BatchRequest `json:"batch,omitzero"`
	Delivery wire.Delivery     `json:"delivery,omitzero"`
	AlertURL string            `json:"alertUrl,omitempty"`
}

// Export reads the caller's own subscriptions and sets.
func Export(ctx context.Context, api *client.Client) (*Exported, error) {
	own, others, err := api.OwnSubscriptions(ctx)
	if err != nil {
		return nil, err
	}
	e := &Exported{Subscriptions: []exportedSubscription{}, Sets: map[string][]string{}, Others: others, handles: map[string]string{}}
	slices.SortStableFunc(own, func(a, b wire.Subscription) int { return cmp.Compare(a.Name, b.Name) })
	for _, s := range own {
		exported := exportSubscription(s)
		e.Subscriptions = append(e.Subscriptions, exported)
		e.HasHidden = e.HasHidden || len(s.Headers) > 0 || exported.URL != s.URL || exported.AlertURL != s.AlertURL
		maps.Copy(e.handles, s.Handles)
	}
	all, err := api.Sets(ctx)
	for i := 0; i < len(all) && err == nil; i++ {
		e.Sets[all[i].Name], err = api.Set(all[i].Name).Members(ctx)
	}
	return e, err
}

func exportSubscription(s wire.Subscription) exportedSubscription {
	e := exportedSubscription{
		Name: s.Name, URL: render.MaskURL(s.URL), Filters: s.Filters, Backfill: s.Backfill, Include: s.Include, Format: s.Format,
		Body: s.Body, Headers: s.Headers, Delivery: s.Delivery, AlertURL: render.MaskURL(s.AlertURL),
		Batch: wire.BatchRequest{
			MaxEvents: unless(s.Batch.MaxEvents, wire.DefaultBatchEvents), MaxBytes: unless(s.Batch.MaxBytes, wire.DefaultBatchBytes),
			MaxWaitMs: unless(s.Batch.MaxWaitMs, 0),
		},
	}
	if s.Name == "" {
		e.ID = s.ID
	}
	if s.Format == string(render.Events) && render.Detect(s.URL) == render.Events {
		e.Format = ""
	}
	if s.Delivery.Concurrency == 1 {
		e.Delivery.Concurrency = 0
	}
	if s.Delivery.TimeoutMs == wire.DefaultTimeoutMs {
		e.Delivery.TimeoutMs = 0
	}
	return e
}

func unless(value, usual int) *int {
	if value == usual {
		return nil
	}
	return &value
}

// JSON returns the file as JSON.
func (e *Exported) JSON() (json.RawMessage, error) {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(e)
	return json.RawMessage(escape(encoded.String())), err // Only a string can hold "${".
}

// YAML returns the file as YAML, with a comment beside each DID whose handle is known.
func (e *Exported) YAML() ([]byte, error) {
	encoded, err := e.JSON()
	if err != nil {
		return nil, err
	}
	root := parseJSON(encoded)
	e.restyle(root)
	text, err := yaml.Dump(root, yaml.WithLineWidth(-1), yaml.WithCompactSeqIndent(false))
	if err != nil {
		return nil, fmt.Errorf("write YAML: %w", err)
	}
	// The library leaves these as they are, and a terminal would act on them. Only a value in double quotes can hold one.
	return directionControl.ReplaceAllFunc(text, func(r []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(r)[0]) }), nil
}

var directionControl = regexp.MustCompile(`[\x{61c}\x{200e}\x{200f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

// plainText is what every YAML reader takes as this text without quotes, but for the words in yamlWords.
var (
	plainText = regexp.MustCompile(`^[A-Za-z][\w./:@%?=&*+~-]*[\w/*]$`)
	yamlWords = regexp.MustCompile(`^(?i:null|true|false|yes|no|on|off)$`)
)

// restyle leaves double quotes only where they are needed. Inside those, control characters are written as escapes.
func (e *Exported) restyle(n *yaml.Node) {
	if plainText.MatchString(n.Value) && !yamlWords.MatchString(n.Value) {
		n.Style = 0
	}
	n.LineComment = e.handles[n.Value]
	for _, child := range n.Content {
		e.restyle(child)
	}
}
