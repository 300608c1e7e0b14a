// Package imports_test checks which of hookd's packages may import which.
// It parses the source, so it sees the files of every platform and build tag.
package imports_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/hookd/hookd/"

// layers runs from the bottom up. A folder's packages may import each other, and those of an earlier line.
// A package belongs to the longest folder that holds it.
var layers = [][]string{
	{"internal/backoff", "internal/wakeup", "internal/simnet", "internal/sharedtest", "internal/natstest"},
	{"internal/guard"},
	{"internal/atproto/syntax", "internal/atproto/dagcbor"},
	{"subscribe", "match", "verify", "store", "deliver"},
	{"internal/atproto", "internal/wire", "internal/event"},
	{"internal/include"},
	{"internal/render"},
	{"internal/sets"},
	{"internal/subscription"},
	{"internal/state", "internal/format"},
	{"internal/engine"},
	{"internal/source"},
	{"internal/subscription/lifecycle"},
	{"internal/history", "internal/api", "internal/alert"},
	{"internal/cluster"},
	{"internal/server"},
	{"internal/cli"},
	{"cmd", "examples", "scripts"},
	{"test"},
}

func TestImportsPointDown(t *testing.T) {
	for _, f := range sourceFiles(t) {
		from, fromFolder := layerOf(f.path)
		if from < 0 && path.Dir(f.path) != "." {
			t.Errorf("%s is in no layer; add its folder to layers", f.path)
			continue
		}
		for _, imported := range f.imports {
			if to, toFolder := layerOf(imported); to >= from && toFolder != fromFolder {
				t.Errorf("%s imports %s, which is not in a lower layer", f.path, imported)
			}
		}
	}
}

func TestProtocolKnowsNothingOfHookd(t *testing.T) {
	for _, f := range sourceFiles(t) {
		for _, imported := range f.imports {
			// verify has the protocol's keys and signatures, and the other two are HTTP plumbing.
			if inFolder(f.path, "internal/atproto") && !inFolder(imported, "internal/atproto", "verify", "internal/backoff", "internal/guard") {
				t.Errorf("%s imports %s", f.path, imported)
			}
		}
	}
}

func TestRestrictedPackagesHaveOnlyTheirImporters(t *testing.T) {
	importers := map[string][]string{
		"store":               {"internal/state"}, // So no other package can open a transaction.
		"internal/simnet":     {"internal/cli/demo", "test"},
		"internal/sharedtest": {"test"},
		"internal/natstest":   {"test"},
	}
	for _, f := range sourceFiles(t) {
		for _, imported := range f.imports {
			if allowed, restricted := importers[imported]; restricted && !inFolder(f.path, allowed...) {
				t.Errorf("%s imports %s, which is only for %v", f.path, imported, allowed)
			}
		}
	}
}

// indigo is the independent check of hookd's verification, so hookd must share none of its code for that.
func TestIndigoIsOnlyForSigningIn(t *testing.T) {
	const indigo = "github.com/bluesky-social/indigo"
	for _, f := range sourceFiles(t) {
		for _, spec := range f.syntax.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value) // The parser has checked the quotes.
			if inFolder(imported, indigo) && (imported != indigo+"/atproto/auth/oauth" || !inFolder(f.path, "internal/api/oauth")) {
				t.Errorf("%s imports %s; only internal/api/oauth may import indigo, and only its atproto/auth/oauth", f.path, imported)
			}
		}
	}
}

// A package could use a transaction without importing store, if state handed one out.
func TestStateExportsNoTransaction(t *testing.T) {
	for _, f := range sourceFiles(t) {
		if !inFolder(f.path, "internal/state") {
			continue
		}
		ast.FileExports(f.syntax)
		ast.Inspect(f.syntax, func(node ast.Node) bool {
			if s, ok := node.(*ast.SelectorExpr); ok && (s.Sel.Name == "Tx" || s.Sel.Name == "Store") {
				t.Errorf("%s exports something of the type store.%s", f.path, s.Sel.Name)
			}
			_, isBody := node.(*ast.BlockStmt)
			return !isBody
		})
	}
}

type sourceFile struct {
	path    string
	imports []string // the module's own packages, as paths from its root
	syntax  *ast.File
}

// sourceFiles leaves out tests, which may import anything.
func sourceFiles(t *testing.T) (files []sourceFile) {
	err := fs.WalkDir(os.DirFS("../.."), ".", func(name string, entry fs.DirEntry, err error) error {
		switch base := path.Base(name); {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (base[0] == '.' || base == "node_modules" || base == "testdata"):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		f := sourceFile{path: name}
		if f.syntax, err = parser.ParseFile(token.NewFileSet(), "../../"+name, nil, parser.SkipObjectResolution); err != nil {
			return err
		}
		for _, spec := range f.syntax.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value) // The parser has checked the quotes.
			if own, ok := strings.CutPrefix(imported, module); ok {
				f.imports = append(f.imports, own)
			}
		}
		files = append(files, f)
		return nil
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d source files: %v", len(files), err)
	}
	return files
}

// layerOf returns -1 for a path that is in no layer.
func layerOf(name string) (layer int, folder string) {
	layer = -1
	for i, folders := range layers {
		for _, f := range folders {
			if inFolder(name, f) && len(f) > len(folder) {
				layer, folder = i, f
			}
		}
	}
	return layer, folder
}

func inFolder(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(name+"/", folder+"/") })
}
