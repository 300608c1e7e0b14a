package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v3"
)

// envFlag makes a flag that can also be set by its HOOKD_ variable.
func envFlag(name, value, usage string) *cli.StringFlag {
	return &cli.StringFlag{Name: name, Value: value, Usage: usage, Sources: variableFor(name), Config: cli.StringConfig{TrimSpace: true}}
}

// stringFlag makes a flag that has no variable.
func stringFlag(name, usage string) *cli.StringFlag { return &cli.StringFlag{Name: name, Usage: usage} }

func listFlag(name, usage string) *cli.StringSliceFlag {
	return &cli.StringSliceFlag{Name: name, Usage: usage}
}

func boolFlag(name, usage string) *cli.BoolFlag { return &cli.BoolFlag{Name: name, Usage: usage} }

// envListFlag is envFlag for a flag that may be repeated or hold commas. Read it with splitList.
func envListFlag(name, usage string) *cli.StringSliceFlag {
	return &cli.StringSliceFlag{Name: name, Usage: usage, Sources: variableFor(name)}
}

func variableFor(flag string) cli.ValueSourceChain {
	return cli.NewValueSourceChain(variable("HOOKD_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))))
}

// A variable is an environment variable that counts as unset when it is empty, because a compose file
// passes unset variables on as empty ones. Otherwise an empty HOOKD_LISTEN would mean every interface.
type variable string

func (v variable) value() string { return strings.TrimSpace(os.Getenv(string(v))) }

func (v variable) Lookup() (string, bool) { return v.value(), v.value() != "" }
func (v variable) IsFromEnv() bool        { return true }
func (v variable) Key() string            { return string(v) }
func (v variable) String() string         { return string(v) }
func (v variable) GoString() string       { return string(v) }

// splitList splits a repeated flag's values at commas and spaces.
func splitList(cmd *cli.Command, name string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(cmd.StringSlice(name), ","), ",", " "))
}

// A flagReader parses flags, and collects their problems so that one run reports them all.
type flagReader struct {
	cmd      *cli.Command
	problems []string
}

func (r *flagReader) addProblem(name string, err error) {
	r.problems = append(r.problems, fmt.Sprintf("--%s: %v", name, err))
}

func (r *flagReader) err() error {
	if r.problems == nil {
		return nil
	}
	return usageErrorf(r.cmd, "%s", strings.Join(r.problems, "; "))
}

func read[T any](r *flagReader, name string, parse func(string) (T, error)) T {
	value, err := parse(r.cmd.String(name))
	if err != nil {
		r.addProblem(name, err)
	}
	return value
}

// readIfSet returns nil for a flag that was not given.
func readIfSet[T any](r *flagReader, name string, parse func(string) (T, error)) *T {
	if !r.cmd.IsSet(name) {
		return nil
	}
	return new(read(r, name, parse))
}

// readEach parses the values of a list flag. It returns nil for a flag that was not given.
func readEach[T any](r *flagReader, name string, parse func(string) (T, error)) (values []T) {
	for _, typed := range splitList(r.cmd, name) {
		value, err := parse(typed)
		if err != nil {
			r.addProblem(name, err)
		}
		values = append(values, value)
	}
	if values == nil && r.cmd.IsSet(name) {
		r.addProblem(name, errEmpty)
	}
	return values
}

func readOr[T any](r *flagReader, name string, parse func(string) (T, error), absent T) T {
	if !r.cmd.IsSet(name) {
		return absent
	}
	return read(r, name, parse)
}

var errEmpty = errors.New("it is empty")

func nonEmpty(typed string) (string, error) {
	if typed = strings.TrimSpace(typed); typed == "" {
		return "", errEmpty
	}
	return typed, nil
}
