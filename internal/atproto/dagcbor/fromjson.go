package dagcbor

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/fxamacker/cbor/v2"
	"github.com/ipfs/go-cid"
)

// The options are constant and valid, so there is no error to handle.
var canonical, _ = cbor.EncOptions{Sort: cbor.SortLengthFirst}.EncMode()

// FromJSON converts a record from atproto JSON to canonical DAG-CBOR.
// An object that only resembles a link or bytes stays a map, so nothing is lost on the way back.
func FromJSON(atprotoJSON []byte) ([]byte, error) {
	decoder := json.NewDecoder(bytes.NewReader(atprotoJSON))
	decoder.UseNumber()
	var record map[string]any
	if err := decoder.Decode(&record); err != nil {
		return nil, fmt.Errorf("reading a JSON record: %w", err)
	}
	if record == nil || len(bytes.TrimSpace(atprotoJSON[decoder.InputOffset():])) > 0 {
		return nil, errors.New("a JSON record must be one object")
	}
	if err := convertFields(record); err != nil {
		return nil, err
	}
	return canonical.Marshal(record)
}

func convertFields(object map[string]any) (err error) {
	for key, value := range object {
		if object[key], err = convert(value); err != nil {
			return err
		}
	}
	return nil
}

func convert(value any) (_ any, err error) {
	switch value := value.(type) {
	case json.Number:
		return convertNumber(value)
	case []any:
		for i := range value {
			if value[i], err = convert(value[i]); err != nil {
				return nil, err
			}
		}
	case map[string]any:
		if text, ok := value["$link"].(string); ok && len(value) == 1 {
			if link, ok := parseLink(text); ok {
				return link, nil
			}
		}
		if text, ok := value["$bytes"].(string); ok && len(value) == 1 {
			if b, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=")); err == nil {
				return b, nil
			}
		}
		return value, convertFields(value)
	}
	return value, nil
}

func parseLink(text string) (cbor.Tag, bool) {
	const longest = 256 // some of the bases that a CID may use take quadratic time to decode
	if len(text) > longest {
		return cbor.Tag{}, false
	}
	link, err := cid.Decode(text)
	return cbor.Tag{Number: linkTag, Content: append([]byte{0}, link.Bytes()...)}, err == nil
}

func convertNumber(number json.Number) (any, error) {
	if n, err := number.Int64(); err == nil {
		return n, nil
	}
	if n, err := strconv.ParseUint(number.String(), 10, 64); err == nil {
		return n, nil
	}
	f, err := number.Float64()
	if err != nil {
		return nil, errors.New("a number in a JSON record is out of range")
	}
	if f == math.Trunc(f) && math.Abs(f) <= 1<<53 { // the data model reads 123.0 as an integer
		return int64(f), nil
	}
	return f, nil
}
