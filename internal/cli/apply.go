package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/cli/subsfile"
)

func applyCommand() *cli.Command {
	return &cli.Command{
		Name:  "apply",
		Usage: "make your subscriptions and sets match a YAML or JSON file",
		Description: `The whole file is checked before anything changes. ${VAR} in a value comes from the environment.

  subscriptions:
    - name: my-bot
      url: https://bot.example/hook
      secret: ${WEBHOOK_SECRET}
      filters:
        - subjects: [bot.example]
  sets:
    customers: [alice.example, bob.example]

Examples:
  hookd apply -f hookd.yaml --dry-run
  hookd apply -f hookd.yaml --prune`,
		Flags: append([]cli.Flag{
			&cli.StringSliceFlag{Name: "file", Aliases: []string{"f"}, Usage: "the `FILE`; - is stdin"},
			boolFlag("dry-run", "only print what would change"),
			boolFlag("prune", "delete your subscriptions and sets that the file lacks"),
			acceptHandlesFlag(),
		}, clientFlags()...),
		ArgsUsage: "[FILE]",
		Action:    withClient(apply),
	}
}

func apply(ctx context.Context, cmd *cli.Command, api *client.Client) error {
	paths := append(cmd.StringSlice("file"), cmd.Args().Slice()...)
	if len(paths) != 1 || paths[0] == "" {
		return usageErrorf(cmd, "name one file with -f, or -f - for stdin")
	}
	file, err := readSubscriptionsFile(paths[0])
	if err != nil {
		return err
	}
	waitOnLimits(cmd, api)
	plan, err := subsfile.NewPlan(ctx, api, file, subsfile.Options{Prune: cmd.Bool("prune"), AcceptHandleChanges: cmd.Bool("accept-handle-changes")})
	if err != nil {
		return err
	}
	for _, warning := range plan.Warnings {
		note(cmd, "Warning: %s", maskURLs(warning))
	}
	result := applied{DryRun: cmd.Bool("dry-run"), Changes: []subsfile.Step{}}
	if result.DryRun {
		for _, step := range plan.Steps {
			result.add(cmd, step)
		}
	} else {
		err = plan.Apply(ctx, func(step subsfile.Step) { result.add(cmd, step) })
	}
	switch {
	case cmd.Bool("json"): // It is printed after a failure too, because it may hold the only copy of a secret.
		err = cmp.Or(err, display.JSON(cmd.Writer, result))
	case err == nil && len(result.Changes) == 0:
		return display.Line(cmd.Writer, "Nothing to change: %d unchanged.", result.Unchanged)
	case err == nil && result.DryRun:
		note(cmd, "This was a dry run, so nothing has changed.")
	}
	return withAdviceOn(err, http.StatusPreconditionFailed, "run apply again, and it does the rest")
}

func readSubscriptionsFile(path string) (*subsfile.File, error) {
	content, err := readFile(path, maxSubscriptionsFileBytes)
	if err != nil {
		return nil, err
	}
	return subsfile.Parse(fileName(path), content, os.Getenv)
}

// applied is what apply prints with --json.
type applied struct {
	DryRun    bool            `json:"dryRun"`
	Changes   []subsfile.Step `json:"changes"`
	Unchanged int             `json:"unchanged"`
}

// add prints a step that was taken, or that a dry run would take, and its effects.
func (a *applied) add(cmd *cli.Command, step subsfile.Step) {
	if step.Action == subsfile.Keep {
		a.Unchanged++
	} else if a.Changes = append(a.Changes, step); !cmd.Bool("json") {
		display.Note(cmd.Writer, "%s", describeStep(step, a.DryRun))
		if step.Secret != "" && checksSignatures(*step.After) {
			display.Note(cmd.Writer, "  Its secret is not shown again: %s", step.Secret)
		}
	}
	for _, effect := range effectsOf(step) {
		note(cmd, "%s: %s", step.Name, effect)
	}
}

func describeStep(step subsfile.Step, dryRun bool) string {
	verb := map[subsfile.Action]string{subsfile.Create: "Created", subsfile.Update: "Updated", subsfile.Delete: "Deleted"}[step.Action]
	if dryRun {
		verb = "Would " + string(step.Action)
	}
	details := slices.Clone(step.Fields)
	if step.Added > 0 {
		details = append(details, display.Count(step.Added, "member")+" added")
	}
	if step.Removed > 0 {
		details = append(details, display.Count(step.Removed, "member")+" removed")
	}
	return strings.TrimSuffix(fmt.Sprintf("%s %s %s: %s", verb, step.Kind, step.Name, strings.Join(details, ", ")), ": ")
}
