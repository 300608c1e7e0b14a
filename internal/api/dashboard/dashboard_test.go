package dashboard

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
)

func get(target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	return w
}

// Browsers refuse a module or a style sheet of the wrong type, and one missing import blanks the page.
func TestEveryAssetIsUsedAndServedWithItsType(t *testing.T) {
	types := map[string]string{"/": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
	reference := regexp.MustCompile(`"((?:assets|\.\.?)/[\w./]+)"`)
	seen := map[string]bool{}
	var visit func(target, kind string)
	visit = func(target, kind string) {
		if seen[target] {
			return
		}
		seen[target] = true
		w := get(target)
		if got := w.Header().Get("Content-Type"); w.Code != http.StatusOK || !strings.HasPrefix(got, types[kind]) {
			t.Errorf("%s: status %d and type %q, want 200 and %s", target, w.Code, got, types[kind])
		}
		for _, m := range reference.FindAllStringSubmatch(w.Body.String(), -1) {
			visit(path.Join(path.Dir(target), m[1]), path.Ext(m[1]))
		}
	}
	visit("/", "/")

	err := fs.WalkDir(files, "assets", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !seen["/"+name] {
			t.Errorf("nothing loads %s", name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestPolicyIsStrict(t *testing.T) {
	got := get("/").Header().Get("Content-Security-Policy")
	for _, want := range []string{"default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'", "trusted-types 'none'"} {
		if !strings.Contains(got, want) {
			t.Errorf("the policy %q lacks %q", got, want)
		}
	}
	if strings.Contains(got, "unsafe") || strings.ContainsAny(got, "*:") {
		t.Errorf("the policy %q admits inline or outside content", got)
	}
}

func TestNothingElseIsServed(t *testing.T) {
	for _, target := range []string{"/assets/", "/assets/editor", "/assets/editor/", "/assets/missing.js", "/assets/..%2fdashboard.go", "/dashboard.go"} {
		if code := get(target).Code; code == http.StatusOK {
			t.Errorf("%s is served", target)
		}
	}
}
