package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// recipeKeys maps protocol fields to recipe keys, where the two names differ.
var recipeKeys = map[protoreflect.Name]string{
	"recipe_name": "name", "configure_args": "configure", "make_args": "make",
	"audit_allow": "audit.allow", "memory_bytes": "memory", "rdma_devices": "rdma",
}

// switches maps each boolean protocol field to the recipe key and value that make it true.
var switches = map[protoreflect.Name]struct{ key, value string }{"no_repair": {"repair", "false"}, "full_history": {"git", "full"}}

// recipes compares the jobs' effective settings, which come from the recipe and the command line.
func (p *Pair) recipes(a, b Side) []Change {
	const lack = "shows setup, commands and the values of env only to the owner"
	withheld := p.addGapIfAny("recipe", a, b, reasonIf(a.Kept.GetWithheld(), lack), reasonIf(b.Kept.GetWithheld(), lack))
	before, after := settings(a, withheld), settings(b, withheld)
	if a.isRelease() != b.isRelease() {
		before.dropImplied()
		after.dropImplied()
	}
	return changes(before, after)
}

func (s Side) isRelease() bool { return s.Build.GetOrigin() == kilnv1.OriginRelease }

// dropImplied removes the settings that a release always overrides, since they would differ from any ordinary build.
func (v values) dropImplied() {
	for _, key := range []string{"clean", "git", "repair", "fixed_identity", "must_publish", "commands." + recipe.StepDist} {
		delete(v, key)
	}
	v["steps"] = strings.Join(slices.DeleteFunc(strings.Fields(v["steps"]), func(step string) bool { return step == recipe.StepDist }), " ")
}

// settings lists a job's settings by reflection, so that a new recipe key is compared without a change here.
func settings(s Side, withoutSecrets bool) values {
	spec, needs := proto.CloneOf(s.Kept.GetSpec()), proto.CloneOf(cmp.Or(s.Job.GetRequirements(), &kilnv1.Requirements{}))
	needs.Capabilities, needs.MemoryBytes, needs.InImage, needs.NodeSdks = nil, 0, false, nil // They follow from the spec and the image.
	if implied := len(recipe.ReleaseEnv(time.Time{})); s.isRelease() && len(spec.GetEnv()) >= implied {
		spec.Env = spec.GetEnv()[implied:]
	}
	all := values{}
	all.addFields("", spec)
	all.addFields("", needs)
	delete(all, "no_provisioning")
	delete(all, "keep_going")
	if spec.GetTests().GetRepeat() == 1 { // The same as not asking to repeat.
		delete(all, "tests.repeat")
	}
	if image := s.Job.GetImage(); image != nil {
		all["image"] = image.Pinned()
	}
	for _, layer := range s.result().GetAddedLayers() {
		all.addWord("image.added_layers", fmt.Sprintf("sha256:%x", layer))
	}
	if withoutSecrets {
		delete(all, "setup")
		delete(all, "provision")
		maps.DeleteFunc(all, func(key, _ string) bool {
			return strings.HasPrefix(key, "commands.") || strings.HasPrefix(key, "tests.env.")
		})
		for _, variable := range spec.GetEnv() {
			all["env."+variable.GetName()] = ""
		}
	}
	return all
}

func (v values) addFields(prefix string, message proto.Message) {
	for field, value := range message.ProtoReflect().Range {
		key := prefix + cmp.Or(recipeKeys[field.Name()], string(field.Name()))
		switch on, isSwitch := switches[field.Name()]; {
		case isSwitch:
			v[on.key] = on.value
		case field.IsMap():
			for name, entry := range value.Map().Range {
				v.addValue(key+"."+name.String(), entry)
			}
		case field.IsList():
			for i := range value.List().Len() {
				v.addValue(key, value.List().Get(i))
			}
		default:
			v.addValue(key, value)
		}
	}
}

func (v values) addValue(key string, value protoreflect.Value) {
	message, isMessage := value.Interface().(protoreflect.Message)
	if !isMessage {
		v.addWord(key, fmt.Sprint(value.Interface()))
		return
	}
	switch m := message.Interface().(type) {
	case *kilnv1.Variable:
		v.add(key+"."+m.GetName(), m.GetValue())
	case *kilnv1.SdkRequirement:
		v.add(key+"."+m.GetName(), m.GetVersion())
	case *kilnv1.StepSpec:
		v.addWord(key, m.GetName())
		if m.GetCommand() != "" {
			v["commands."+m.GetName()] = m.GetCommand()
		}
	case *durationpb.Duration:
		v[key] = m.AsDuration().String()
	default:
		v.addFields(key+".", m)
	}
}

// addWord appends a word to a key's value. It quotes the word only if it is empty, or has white space or a quote.
func (v values) addWord(key, word string) {
	if word == "" || strings.ContainsAny(word, " \t\n'") {
		word = shellquote.Join(word)
	}
	v[key] = strings.TrimPrefix(v[key]+" "+word, " ")
}
