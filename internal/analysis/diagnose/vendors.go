package diagnose

import "strings"

var (
	nvhpcDiagnostic   = lazyPattern(`^(?:NV|PG|F90)[\w+/-]*?-([IWSF])-\d{4}-\s*(.*?)\s*(?:\(([^()]+?)(?:: (\d+))?\))?$`)
	nagDiagnostic     = lazyPattern(`^(?:Fatal |fortcom: )?(?:Error|Severe): (\S+), line (\d+): (.*)`)
	oracleDiagnostic  = lazyPattern(`^"([^"]+)", (?:line (\d+): ([a-z#].*)|Line = (\d+), Column = \d+: (?:ERROR|(INTERNAL)): (.*))`)
	fujitsuDiagnostic = lazyPattern(`^jwd\d{4}\w-([iwsu]) +"([^"]+)", line (\d+)[^:]*: (.*)`)
)

// parseVendorDiagnostic reads the forms of NVHPC's, NAG's and Fujitsu's Fortran, in which the severity comes first,
// and of Oracle's compilers, which may name none.
func parseVendorDiagnostic(text string) (diagnostic, bool) {
	at := func(file, row string) place {
		line, _ := leadingNumber(row)
		return place{file, line}
	}
	switch {
	case hasAnyPrefix(text, "NV", "PG", "F90-"):
		if m := nvhpcDiagnostic().FindStringSubmatch(text); m != nil {
			return diagnostic{at(m[3], m[4]), letterSeverity(m[1][0]), m[2]}, true
		}
	case hasAnyPrefix(text, "Error: ", "Fatal Error: ", "fortcom: "):
		if m := nagDiagnostic().FindStringSubmatch(text); m != nil && isSource(m[1]) {
			return diagnostic{at(m[1], m[2]), severityError, m[3]}, true
		}
	case strings.HasPrefix(text, `"`):
		if m := oracleDiagnostic().FindStringSubmatch(text); m != nil && isSource(m[1]) && !hasAnyPrefix(m[3], "warning", "remark", "note") {
			return diagnostic{at(m[1], m[2]+m[4]), severityError, strings.TrimSpace(m[3] + m[5] + " " + m[6])}, true
		}
	case strings.HasPrefix(text, "jwd"):
		if m := fujitsuDiagnostic().FindStringSubmatch(text); m != nil {
			return diagnostic{at(m[2], m[3]), letterSeverity(strings.ToUpper(m[1])[0]), m[4]}, true
		}
	}
	return diagnostic{}, false
}
