package monitor

import (
	"embed"
	"net/http"
	"path"
	"strings"
)

//go:embed page
var pageFiles embed.FS

// contentPolicy lets the page load only its own files. With trusted types
// required and none allowed, the browser refuses to parse any string as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes stands in for package mime, whose answers depend on the host.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

func pageRoutes() routes {
	all := routes{}
	entries, _ := pageFiles.ReadDir("page") // the files are compiled in
	for _, entry := range entries {
		name := path.Join("page", entry.Name())
		body, _ := pageFiles.ReadFile(name)
		file := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { send(w, contentTypes[path.Ext(name)], body) })
		if entry.Name() == "index.html" {
			all[""] = asDirectory(file)
		} else {
			all[name] = file
		}
	}
	return all
}

// asDirectory sends a request for "/prefix" on to "/prefix/", where relative
// links work. The target is relative too, since a proxy may hide a further prefix.
func asDirectory(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		asked, _, _ := strings.Cut(r.RequestURI, "?")
		if !strings.HasPrefix(asked, "/") || strings.HasSuffix(asked, "/") {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Location", "./"+path.Base(asked)+"/")
		w.WriteHeader(http.StatusFound)
	}
}
