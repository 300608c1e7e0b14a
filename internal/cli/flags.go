package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v3"
)

// setting is a flag that its HOOKD_ variable can stand in for.
func setting(name, value, usage string) *cli.StringFlag {
	return &cli.StringFlag{Name: name, Value: value, Usage: usage, Sources: variableFor(name), Config: cli.StringConfig{TrimSpace: true}}
}

// option is a flag of one command, which no variable stands in for.
func option(name, usage string) *cli.StringFlag { return &cli.StringFlag{Name: name, Usage: usage} }

func listOption(name, usage string) *cli.StringSliceFlag {
	return &cli.StringSliceFlag{Name: name, Usage: usage}
}

func toggle(name, usage string) *cli.BoolFlag { return &cli.BoolFlag{Name: name, Usage: usage} }

// listSetting is a setting that may be repeated, or hold commas. Read it with list.
func listSetting(name, usage string) *cli.StringSliceFlag {
	return &cli.StringSliceFlag{Name: name, Usage: usage, Sources: variableFor(name)}
}

func variableFor(flag string) cli.ValueSourceChain {
	return cli.NewValueSourceChain(variable("HOOKD_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))))
}

// A variable is an environment variable that counts as unset when it is empty, as a compose file
// leaves it. Otherwise an empty HOOKD_LISTEN would mean every interface.
type variable string

func (v variable) value() string { return strings.TrimSpace(os.Getenv(string(v))) }

func (v variable) Lookup() (string, bool) { return v.value(), v.value() != "" }
func (v variable) IsFromEnv() bool        { return true }
func (v variable) Key() string            { return string(v) }
func (v variable) String() string         { return string(v) }
func (v variable) GoString() string       { return string(v) }

// list splits a repeated flag's values at commas and spaces.
func list(cmd *cli.Command, name string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(cmd.StringSlice(name), ","), ",", " "))
}

// A flagReader parses flags, and gathers their faults so that one run reports them all.
type flagReader struct {
	cmd    *cli.Command
	faults []string
}

func (r *flagReader) fault(name string, err error) {
	r.faults = append(r.faults, fmt.Sprintf("--%s: %v", name, err))
}

func (r *flagReader) err() error {
	if r.faults == nil {
		return nil
	}
	return misuse(r.cmd, "%s", strings.Join(r.faults, "; "))
}

func read[T any](r *flagReader, name string, parse func(string) (T, error)) T {
	value, err := parse(r.cmd.String(name))
	if err != nil {
		r.fault(name, err)
	}
	return value
}

// readIfSet is nil for a flag that was not given.
func readIfSet[T any](r *flagReader, name string, parse func(string) (T, error)) *T {
	if !r.cmd.IsSet(name) {
		return nil
	}
	return new(read(r, name, parse))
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
