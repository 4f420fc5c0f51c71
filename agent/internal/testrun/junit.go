package testrun

import (
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

type junitCase struct {
	Class   string         `xml:"classname,attr"`
	Name    string         `xml:"name,attr"`
	Time    string         `xml:"time,attr"`
	Status  string         `xml:"status,attr"`
	Failure []junitProblem `xml:"failure"`
	Error   []junitProblem `xml:"error"`
	Skipped []junitProblem `xml:"skipped"`
	Out     string         `xml:"system-out"`
	Err     string         `xml:"system-err"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// readJUnit returns the cases of a JUnit report, however deep its suites are nested.
func readJUnit(text string) (runs []Run, _ error) {
	decoder := xml.NewDecoder(strings.NewReader(strings.ToValidUTF8(text, "?")))
	// A report in another encoding is rare, and loses only its accents.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return runs, nil
		}
		var c junitCase
		switch start, _ := token.(xml.StartElement); start.Name.Local {
		case "testcase":
			if err = decoder.DecodeElement(&c, &start); err == nil {
				runs = append(runs, c.run())
			}
		case "error", "failure": // It is in no case.
			c = junitCase{Name: "the suite", Error: make([]junitProblem, 1)}
			err = decoder.DecodeElement(&c.Error[0], &start)
			runs = append(runs, c.run())
		}
		if err != nil {
			return runs, err
		}
	}
}

func (c junitCase) run() Run {
	run := Run{Name: c.Name, State: passed, Took: seconds(c.Time), Output: c.Out + c.Err}
	if c.Class != "" && c.Class != c.Name {
		run.Name = c.Class + "." + c.Name
	}
	problems := slices.Concat(c.Failure, c.Error)
	if len(problems) > 0 {
		run.State = failed
	} else if problems = c.Skipped; len(problems) > 0 || c.Status == "notrun" || c.Status == "disabled" {
		run.State = skipped
	}
	for _, problem := range problems {
		if !strings.Contains(problem.Text, problem.Message) {
			run.Output += "\n" + problem.Message
		}
		run.Output += "\n" + problem.Text
	}
	run.Output = endOf(strings.TrimSpace(run.Output))
	return run
}

// seconds returns 0 for text that is no number.
func seconds(text string) time.Duration {
	number, _ := strconv.ParseFloat(text, 64)
	if !(number > 0 && number < 1e9) {
		return 0
	}
	return time.Duration(number * float64(time.Second))
}
