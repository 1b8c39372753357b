package monitor

import (
	"net/http"
	"net/url"
	"regexp"
	"testing"
)

var links = regexp.MustCompile(`(?:href=|src=|from )"([^"]+)"`)

func TestEveryLinkOfThePageWorksUnderAPrefix(t *testing.T) {
	handler := handlerOf(busyStatus())
	for page, mounted := range map[string]http.Handler{
		"/":          handler,
		"/ops/weir/": http.StripPrefix("/ops/weir", handler),
		"/weir/":     http.StripPrefix("/weir/", handler),
	} {
		seen := map[string]bool{}
		var follow func(*url.URL)
		follow = func(at *url.URL) {
			if seen[at.String()] {
				return
			}
			seen[at.String()] = true
			response := get(mounted, at.String())
			if at.Host != "" || response.Code != http.StatusOK || response.Header().Get("Content-Type") == "" {
				t.Fatalf("%s is elsewhere, or gave %d with %v", at, response.Code, response.Header())
			}
			wantText(t, "the policy", response.Header().Get("Content-Security-Policy"), "default-src 'none'")
			for _, link := range links.FindAllStringSubmatch(response.Body.String(), -1) {
				follow(must(at.Parse(link[1])))
			}
		}
		follow(&url.URL{Path: page})
		if want := len(handler.(routes)); len(seen) != want {
			t.Errorf("%s leads to %d of the %d routes: %v", page, len(seen), want, seen)
		}
	}
}

func TestAPrefixWithoutItsSlashLeadsToThePage(t *testing.T) {
	asked := &url.URL{Path: "/ops/weir"}
	response := get(http.StripPrefix(asked.Path, handlerOf(busyStatus())), asked.Path+"?x=1")
	if next := must(asked.Parse(response.Header().Get("Location"))); response.Code != http.StatusFound || next.String() != "/ops/weir/" {
		t.Errorf("got %d to %s", response.Code, next)
	}
}
