package cli

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"
)

// The examples are parsed, and not run.
func TestEveryExampleParses(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cli.md")
	check(t, err)
	text := string(manual)
	_ = rootCommand("").Walk(func(c *cli.Command) error {
		if c.Name != "version" && !strings.Contains(c.Description, "Example") {
			t.Errorf("the help of %s has no example", c.Name)
		}
		for _, flag := range c.Flags {
			if !regexp.MustCompile("--" + flag.Names()[0] + "[^a-z-]").Match(manual) {
				t.Errorf("docs/cli.md lacks --%s", flag.Names()[0])
			}
		}
		text += "\n" + c.Description
		return nil
	})
	for _, example := range regexp.MustCompile(`(?m)^ *(hookd [a-z][^|<>\n]*?)( +# .*| *[|<>].*)?$`).FindAllStringSubmatch(text, -1) {
		var args []string
		for _, word := range regexp.MustCompile(`'[^']*'|\S+`).FindAllString(example[1], -1) {
			args = append(args, strings.Trim(word, "'"))
		}
		if args[1] == "completion" {
			continue
		}
		root := rootCommand("")
		_ = root.Walk(func(c *cli.Command) error {
			if len(c.Commands) == 0 {
				c.Action = func(context.Context, *cli.Command) error { return nil }
			}
			return nil
		})
		if err := root.Run(t.Context(), args); err != nil {
			t.Errorf("%s: %v", example[1], err)
		}
	}
}
