package inspect

import "testing"

func TestWhatCountsAsDefined(t *testing.T) {
	defines := map[string]string{}
	addDefines(defines, `#define ON 1 /* why */
/* #undef UNDEF */
/* #define COMMENTED 1 */
# define BARE
#define OFF (0L)
#define URL "https://example.org/*"
#if 0
#define DEAD 1
#endif
#define NESTED 1
`)
	addDefines(defines, "#define NESTED 0\r\n#define CRLF 2\r\n")
	for expectation, want := range map[string]bool{
		"ON": true, "ON=1": true, "ON=2": false, "UNDEF": false, "COMMENTED": false, "BARE": true, "OFF": false,
		"URL=https://example.org/*": true, "DEAD": false, "NESTED": true, "CRLF=2": true,
	} {
		if isDefined(defines, expectation) != want {
			t.Errorf("%s: got %v in %q", expectation, !want, defines)
		}
	}
}
