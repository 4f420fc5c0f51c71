package joblog

import (
	"encoding/json"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Timings records how long each step took when it last passed, for one job on one node.
type Timings struct {
	// Started is when the attempt arrived. Until is its last step, or "" if all steps run.
	Started time.Time
	Until   string
	// FromNothing is true for a full build, whose make is timed separately from that of an incremental one.
	FromNothing bool

	byStep map[string]stepTiming
}

type stepTiming struct {
	Duration time.Duration
	LogBytes int64
}

func (p *Timings) timingKey(step string) string {
	if step == recipe.StepMake && p.FromNothing {
		return step + " from nothing"
	}
	return step
}

// Load reads what Save returned in an earlier attempt. The data may be empty.
func (p *Timings) Load(data []byte) {
	p.byStep = map[string]stepTiming{}
	_ = json.Unmarshal(data, &p.byStep) // The first run has none.
}

// Save adds the steps that have passed, and returns the encoded timings. It returns nil if they are not worth keeping.
func (p *Timings) Save(steps []*kilnv1.Step) []byte {
	if len(p.byStep) == 0 && time.Since(p.Started) < time.Second { // Nobody watches the progress of that.
		return nil
	}
	for _, step := range steps {
		if step.GetState() == kilnv1.StepState_STEP_STATE_PASSED {
			p.byStep[p.timingKey(step.GetName())] = stepTiming{step.GetDuration().AsDuration(), step.GetLogEnd() - step.GetLogStart()}
		}
	}
	data, _ := json.Marshal(p.byStep) // Nothing in it can fail to encode.
	return data
}

// Forecast returns the forecast for the step that starts now.
// It is nil unless that step has run before, and make too if make is still to come.
func (p *Timings) Forecast(steps []*kilnv1.Step, current string) *Forecast {
	f := &Forecast{attemptStart: p.Started, stepStart: time.Now()}
	var known, isAhead bool
	f.step, known = p.byStep[p.timingKey(current)]
	if !known || current == recipe.StepSetup { // What setup will find is open.
		return nil
	}
	for _, step := range steps {
		last, known := p.byStep[p.timingKey(step.GetName())]
		if isAhead && !known && step.GetName() == recipe.StepMake {
			return nil
		} else if isAhead {
			f.later += last.Duration
		}
		isAhead = isAhead || step.GetName() == current
		if step.GetName() == p.Until {
			break
		}
	}
	return f
}

// Forecast says how long an attempt should take in all, while one of its steps runs.
type Forecast struct {
	attemptStart, stepStart time.Time
	// step is the last run of the current step, and later is the total time of the steps after it.
	step  stepTiming
	later time.Duration
}

// Total estimates the attempt's duration. It starts from the last run's time, and relies more on the rate of output as the step advances.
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
