package schedule

import (
	"fmt"
	"maps"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/recipe/constraint"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// OfOffer returns the need without what only an agent can answer. A pool's offer has no agent yet.
func (n Need) OfOffer() Need {
	if len(n.wanted.GetCapabilities()) > 0 {
		n.wanted = proto.CloneOf(n.wanted)
		n.wanted.Capabilities = nil
	}
	return n
}

// Room returns how many such jobs an empty machine runs at one time; 0 if it does not fit.
func (n Need) Room(machine *kilnv1.Machine) int {
	if !n.Fits("", machine) {
		return 0
	}
	return n.capacityOf(machine)
}

// A NeedKey is equal for equal needs.
type NeedKey string

// Key identifies the need in a map.
func (n Need) Key() NeedKey {
	if n.gang != nil {
		key := fmt.Sprintf("gang %q", n.gang.Same)
		for _, group := range n.gang.Groups {
			key += fmt.Sprintf(" %d %q", group.Nodes, group.Need.Key())
		}
		return NeedKey(key)
	}
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(n.wanted) // It was stored or received, so it is valid.
	return NeedKey(encoded)
}

// WithLabel returns the need of a node that also has a label, with any value. It adds none for "".
func (n Need) WithLabel(key string) Need {
	if _, has := n.wanted.GetLabels()[key]; key != "" && !has {
		labels := map[string]string{key: constraint.Any}
		maps.Copy(labels, n.wanted.GetLabels())
		n.wanted = proto.CloneOf(n.wanted)
		n.wanted.Labels = labels
	}
	return n
}
