//go:build examples

package examples_test

import (
	"os"
	"os/exec"
	"regexp"
	"testing"
)

func TestOpenAPIGivesUsableTypes(t *testing.T) {
	t.Parallel()
	if output, err := exec.CommandContext(t.Context(), "npm", "run", "check", "--prefix", "../../examples").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	types, err := os.ReadFile("../../examples/typescript/hookd.d.ts")
	if err != nil {
		t.Fatal(err)
	}
	// An object without properties or additionalProperties can hold nothing, and a field with a default must be given.
	for _, line := range regexp.MustCompile(`(?m)^ +.*(Record<string, never>|@default).*$`).FindAllString(string(types), -1) {
		if !regexp.MustCompile(`^ +Empty:`).MatchString(line) {
			t.Errorf("openapi.yaml gives a type that cannot be used: %s", line)
		}
	}
}
