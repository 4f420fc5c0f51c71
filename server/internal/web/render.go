package web

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/kballard/go-shellquote"

	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

//go:embed templates static
var files embed.FS

// templates is parsed at the first visit, and not at each start of kiln.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"glyph":         func(state string) string { return cmp.Or(glyphs[state], "·") },
		"formKey":       rand.Text,
		"duration":      prose.Duration,
		"bytes":         func(size int64) string { return humanize.IBytes(uint64(size)) },
		"comma":         func(n int) string { return humanize.Comma(int64(n)) },
		"plural":        func(n int, noun string) string { return english.Plural(n, noun, "") },
		"sentence":      prose.Sentence,
		"shellWord":     func(word string) string { return shellquote.Join(word) },
		"segment":       url.PathEscape,
		"tally":         describe.Tally,
		"runsOn":        describe.RunsOn,
		"imageID":       describe.ImageID,
		"testRemark":    describe.TestRemark,
		"testStanding":  describe.TestStanding,
		"outcomeSource": describe.OutcomeSource,
		"hardware":      describe.Hardware,
		"devices":       describe.Devices,
		"labels":        describe.Labels,
		"sandbox":       describe.Sandbox,
		"tracing":       describe.Tracing,
		"whyIdle":       describe.WhyIdle,
		"load":          describe.Load,
	}).ParseFS(files, "templates/*.html"))
})

// glyphs show a state to those who cannot tell its colour.
var glyphs = map[string]string{
	"passed": "✓", "published": "✓", "failed": "✕", "errored": "!", "cancelled": "⊘", "running": "►", "queued": "○", "skipped": "–", "flaky": "≈", "reused": "↺",
	"online": "●", "offline": "○", "drained": "◐", "unfit": "!", "active": "●", "planned": "○", "in-line": "…", "busy": "►", "due": "○", "waiting": "○",
	"error": "✕", "warning": "!", "note": "i",
}

// How often the browser asks for a page again, while it is in view.
const (
	often  = 2 * time.Second
	seldom = 10 * time.Second
)

// page is what the layout is given.
type page struct {
	Template, Title string
	// Section is the path of the one in the menu that the page belongs to.
	Section string
	Refresh time.Duration
	Status  int
	// Body is what the template is given.
	Body any

	Caller *kilnv1.Token
	// Notice confirms what a form has done, and Refusal says why it has done nothing.
	Notice, Refusal string
	Theme           string
	Sections        []link
	Content         template.HTML
}

type link struct{ Text, URL string }

var sections = []link{{"Builds", "/"}, {"Branches", "/branches"}, {"Failures", "/failures"}, {"Queue", "/queue"}, {"Nodes", "/nodes"},
	{"Reservations", "/reservations"}, {"Recipes", "/recipes"}, {"Releases", "/releases"}}

// show sends nothing if the template fails, so that the error can have a page.
func (v *visit) show(p page) error {
	var content bytes.Buffer
	if err := templates().ExecuteTemplate(&content, p.Template, p.Body); err != nil {
		return err
	}
	p.Caller, p.Theme, p.Sections = v.caller, v.cookie("kiln-theme"), sections
	if p.Notice = v.submissions.noticeOf(v.r.URL.Query().Get(doneParameter)); v.refused != nil {
		p.Refusal, p.Status, p.Refresh = refusalText(v.refused), httpStatus(v.refused), 0 // Its address is the form's.
	}
	p.Content = template.HTML(content.String()) //nolint:gosec // It was escaped just above.
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(cmp.Or(p.Status, http.StatusOK))
	_ = templates().ExecuteTemplate(v.w, "layout", p) // Then the browser has gone.
	return nil
}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	name := "static/" + r.PathValue("file")
	content, _ := files.ReadFile(name) // ServeFileFS reports one that is missing.
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%.8x"`, sha256.Sum256(content)))
	http.ServeFileFS(w, r, files, name)
}

// rowsOf makes a table row from each item.
func rowsOf[Item, Row any](v *visit, items []Item, newRow func(*visit, Item) Row) []Row {
	return each(items, func(item Item) Row { return newRow(v, item) })
}
