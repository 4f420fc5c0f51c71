package metrics

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

// scrape returns the lines of /metrics that are kiln's own series.
func scrape(t *testing.T, events *Events, snapshot Snapshot) []string {
	t.Helper()
	reply := httptest.NewRecorder()
	Handler(events, func() Snapshot { return snapshot }).ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	if reply.Code != http.StatusOK {
		t.Fatalf("got %d: %s", reply.Code, reply.Body)
	}
	return regexp.MustCompile(`(?m)^kiln_.*`).FindAllString(reply.Body.String(), -1)
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile("../../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func deployedQueries(t *testing.T) (queries []string) {
	t.Helper()
	type query struct{ Expr string }
	var alerts struct{ Groups []struct{ Rules []query } }
	var dashboard struct {
		Panels     []struct{ Targets []query }
		Templating struct{ List []struct{ Query string } }
	}
	if err := yaml.Unmarshal(read(t, "deploy/monitoring/alerts.yaml"), &alerts); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(read(t, "deploy/monitoring/grafana.json"), &dashboard); err != nil {
		t.Fatal(err)
	}
	all := alerts.Groups[0].Rules
	for _, panel := range dashboard.Panels {
		all = append(all, panel.Targets...)
	}
	for _, q := range all {
		queries = append(queries, q.Expr)
	}
	for _, variable := range dashboard.Templating.List {
		queries = append(queries, variable.Query)
	}
	return queries
}

var (
	selectorPattern = regexp.MustCompile(`(kiln_\w+)(\{[^}]*\})?`)
	matcherPattern  = regexp.MustCompile(`(\w+)(?:=~?|!=)"([^"$]*)"`)
	groupingPattern = regexp.MustCompile(`(?:by|without) \(([^)]*)\)`)
)

// needs returns what the series of a selector in query must have between them.
func needs(query, matchers string) (parts []string) {
	for _, matcher := range matcherPattern.FindAllStringSubmatch(matchers, -1) {
		for value := range strings.SplitSeq(matcher[2], "|") {
			parts = append(parts, matcher[1]+`="`+value+`"`)
		}
	}
	for _, grouping := range groupingPattern.FindAllStringSubmatch(query, -1) {
		for name := range strings.SplitSeq(grouping[1], ", ") {
			parts = append(parts, name+`="`)
		}
	}
	return parts
}

func TestAlertsAndDashboardNameWhatIsExported(t *testing.T) {
	exported := map[string]string{}
	for _, line := range scrape(t, NewEvents(), Snapshot{}) {
		exported[selectorPattern.FindStringSubmatch(line)[1]] += line
	}
	var checked int
	for _, query := range deployedQueries(t) {
		for _, selector := range selectorPattern.FindAllStringSubmatch(query, -1) {
			checked++
			for _, part := range append(needs(query, selector[2]), selector[1]) {
				if !strings.Contains(exported[selector[1]], part) {
					t.Errorf("no series of %s has %s, which this needs: %s", selector[1], part, query)
				}
			}
		}
	}
	if checked < 30 {
		t.Errorf("found only %d selectors", checked)
	}
}

func TestTheManualListsWhatIsExported(t *testing.T) {
	distinct := func(text string) (names []string) {
		for _, name := range regexp.MustCompile(`kiln_\w+`).FindAllString(text, -1) {
			names = append(names, regexp.MustCompile(`_(bucket|sum|count)$`).ReplaceAllString(name, ""))
		}
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	listed, exported := distinct(string(read(t, "docs/monitoring.md"))), distinct(strings.Join(scrape(t, NewEvents(), Snapshot{}), "\n"))
	if !slices.Equal(listed, exported) {
		t.Errorf("docs/monitoring.md lists\n%v, and /metrics has\n%v", listed, exported)
	}
}
