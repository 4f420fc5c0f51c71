package joblog

import (
	"encoding/json"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Pace is how each step went when it last passed for one job on one node.
type Pace struct {
	// Started is when the attempt arrived, and Until is its last step, if not all run.
	Started time.Time
	Until   string
	// FromNothing tells a make that starts from nothing from one after an edit.
	FromNothing bool

	laps map[string]lap
}

type lap struct {
	Duration time.Duration
	LogBytes int64
}

func (p *Pace) lapName(step string) string {
	if step == recipe.StepMake && p.FromNothing {
		return step + " from nothing"
	}
	return step
}

// Load takes what Save returned in an earlier attempt, or nothing.
func (p *Pace) Load(data []byte) {
	p.laps = map[string]lap{}
	_ = json.Unmarshal(data, &p.laps) // The first run has none.
}

// Save adds the steps that have passed. It returns nil if that is not worth keeping.
func (p *Pace) Save(steps []*kilnv1.Step) []byte {
	if len(p.laps) == 0 && time.Since(p.Started) < time.Second { // Nobody watches the progress of that.
		return nil
	}
	for _, step := range steps {
		if step.GetState() == kilnv1.StepState_STEP_STATE_PASSED {
			p.laps[p.lapName(step.GetName())] = lap{step.GetDuration().AsDuration(), step.GetLogEnd() - step.GetLogStart()}
		}
	}
	data, _ := json.Marshal(p.laps) // Nothing in it can fail to encode.
	return data
}

// Forecast is for the step that starts now. It is nil unless that step, and make if it is to come, have run before.
func (p *Pace) Forecast(steps []*kilnv1.Step, current string) *Forecast {
	f := &Forecast{attemptStart: p.Started, stepStart: time.Now()}
	var known, isAhead bool
	if f.step, known = p.laps[p.lapName(current)]; !known || current == recipe.StepSetup { // What setup will find is open.
		return nil
	}
	for _, step := range steps {
		last, known := p.laps[p.lapName(step.GetName())]
		if isAhead && !known && step.GetName() == recipe.StepMake {
			return nil
		} else if isAhead {
			f.later += last.Duration
		}
		if isAhead = isAhead || step.GetName() == current; step.GetName() == p.Until {
			break
		}
	}
	return f
}

// Forecast says how long an attempt should take in all, while one of its steps runs.
type Forecast struct {
	attemptStart, stepStart time.Time
	// step is the last run of the current step, and later the time of those after it.
	step  lap
	later time.Duration
}

// Total goes by the last run's time at first, and ever more by the rate at which this one prints the same output.
func (f *Forecast) Total(now time.Time, logBytes int64) *durationpb.Duration {
	if f == nil {
		return nil
	}
	const tooQuietToTell = 2 << 10
	elapsed := now.Sub(f.stepStart)
	left := max(0, f.step.Duration-elapsed)
	if f.step.LogBytes > tooQuietToTell && logBytes <= f.step.LogBytes {
		ahead := 1 - float64(logBytes)/float64(f.step.LogBytes)
		left = time.Duration(ahead * (ahead*float64(f.step.Duration) + float64(elapsed)))
	}
	return durationpb.New(now.Sub(f.attemptStart) + left + f.later)
}
