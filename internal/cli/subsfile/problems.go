package subsfile

import (
	"fmt"
	"strings"
)

const maxProblems = 20

// Problems are all that is wrong with a file, each as "FILE, line N: cause".
type Problems []string

func (p Problems) Error() string { return strings.Join(p, "; ") }

// A report collects problems, so that one run tells them all.
type report struct {
	file     string
	problems Problems
	count    int
}

func (r *report) add(line int, format string, args ...any) {
	if r.count++; r.count <= maxProblems {
		r.problems = append(r.problems, atLine(r.file, line, fmt.Sprintf(format, args...)))
	}
}

func atLine(file string, line int, text string) string {
	return fmt.Sprintf("%s, line %d: %s", file, line, text)
}

func (r *report) err() error {
	switch {
	case r.count == 0:
		return nil
	case r.count > maxProblems:
		return append(r.problems, fmt.Sprintf("%s has %d more problems", r.file, r.count-maxProblems))
	}
	return r.problems
}

// lines has the line of each field of a subscription, by the API's path for it. The subscription's own is under "".
type lines map[string]int

// of returns the line of a field, or else of the nearest one that holds it.
func (l lines) of(path string) int {
	for path != "" && l[path] == 0 {
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
	}
	return l[path]
}
