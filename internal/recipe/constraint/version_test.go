package constraint

import "testing"

func TestAllows(t *testing.T) {
	for _, c := range []struct {
		constraint string
		yes, no    []string
	}{
		{"12.4", []string{"12.4", "12.4.1"}, []string{"12.40", "12", "12.5", ""}},
		{"12.10", []string{"12.10.0"}, []string{"12.1"}},
		{"12.x", []string{"12.9"}, []string{"13.0"}},
		{">=2.7", []string{"2.7.0085", "2.10", "3"}, []string{"2.6.9", ""}},
		{">12.4", []string{"12.5"}, []string{"12.4.1"}},
		{"<=12.4", []string{"12.4.1"}, []string{"12.5"}},
		{">= 12, <13 !=12.2", []string{"12.9"}, []string{"11.8", "13.0", "12.2.1"}},
		{"*", []string{"1", ""}, nil},
	} {
		constraint, err := ParseConstraint(c.constraint)
		if err != nil {
			t.Fatal(err)
		}
		for want, versions := range map[bool][]string{true: c.yes, false: c.no} {
			for _, v := range versions {
				if constraint.Allows(v) != want {
					t.Errorf("%q allows %q: got %v", c.constraint, v, !want)
				}
			}
		}
	}
}

func TestMalformedConstraints(t *testing.T) {
	for _, text := range []string{"", "latest", ">=", "12..4", "1/2", "~>12"} {
		if _, err := ParseConstraint(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestThePatchLevelOfAnSDK(t *testing.T) {
	for _, c := range []struct {
		sdk, version, constraint string
		want                     bool
	}{
		{"doca", "3.2.0118", "3.2.0", true}, {"doca", "3.2.0118", ">=3.2.1", false}, {"doca", "3.2.1025", "3.2.1", true},
		{"doca", "2.7.0085", "2.7.0085", true}, {"doca", "3.2.1025", ">3.2.0118, <3.2.2", true},
		{"cuda", "12.2.20230823", "12.2", true}, {"cuda", "12.2.20230823", ">=12.2.3", false}, {"other", "1.2.1000", ">1.2.999", true},
	} {
		if constraint, err := ParseConstraint(OfSDK(c.sdk, c.constraint)); err != nil || constraint.Allows(OfSDK(c.sdk, c.version)) != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
