// Package mask hides a job's secrets in what leaves the node.
package mask

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Mark stands in the place of a secret.
const Mark = "***"

// Any part of a secret's line that has pieceLength bytes is masked too, since tools cut and wrap long lines.
// A line with fewer than shortestLine bytes, such as a brace, tells nothing.
const pieceLength, shortestLine = 12, 4

// Mask is immutable. A nil Mask hides nothing.
type Mask struct {
	secrets []*kilnv1.Variable
	// pieces is true for each text to hide, and false for the texts that only begin one.
	pieces map[string]bool
	// starts has the first byte of each piece, to pass over most text quickly.
	starts [256]bool
}

// New returns nil if there are no secrets.
func New(secrets []*kilnv1.Variable) *Mask {
	if len(secrets) == 0 {
		return nil
	}
	m := &Mask{secrets: secrets, pieces: map[string]bool{}}
	for _, secret := range secrets {
		m.add(strings.TrimSpace(secret.GetValue()))
		for line := range strings.Lines(secret.GetValue()) {
			m.add(strings.TrimSpace(line))
		}
	}
	return m
}

func (m *Mask) add(text string) {
	length := min(len(text), pieceLength)
	for ; length >= shortestLine && len(text) >= length; text = text[1:] {
		for end := 1; end <= length; end++ {
			m.pieces[text[:end]] = m.pieces[text[:end]] || end == length
		}
		m.starts[text[0]] = true
	}
}

// match returns the length of the longest start of a text that shows a piece, and whether more text could give a longer one.
// It looks past colour codes, and past the backslashes with which a shell or a debugger quotes a value.
func (m *Mask) match(text []byte) (length int, isOpen bool) {
	const escape, farthest = 0x1b, 256
	if !m.starts[text[0]] {
		return 0, false
	}
	piece := make([]byte, 0, pieceLength)
	for at := 0; at < min(len(text), farthest); at++ {
		isPiece, isKnown := m.pieces[string(append(piece, text[at]))]
		switch {
		case isKnown:
			if piece = append(piece, text[at]); isPiece {
				length = at + 1
			}
		case text[at] == escape:
			end := bytes.IndexFunc(text[at+1:min(len(text), farthest)], unicode.IsLetter) // A letter ends a colour code.
			if end < 0 {
				return length, len(text) < farthest
			}
			at += end + 1
		case text[at] != '\\':
			return length, false
		}
		if len(piece) == pieceLength {
			return length, false
		}
	}
	return length, len(text) < farthest
}

// Stream masks text that arrives in parts. Its zero value, with Mask set, is ready for use.
type Stream struct {
	Mask *Mask
	// held is the end of the text so far, which may begin a secret. Its first covered bytes are part of one that has got its mark.
	held    []byte
	covered int
	// hasMasked is true once it has put a mark.
	hasMasked bool
}

// Next returns what can be shown now.
func (s *Stream) Next(part []byte) []byte { return s.advance(part, false) }

// Flush returns what Next has held back.
func (s *Stream) Flush() []byte { return s.advance(nil, true) }

func (s *Stream) advance(part []byte, isLast bool) (shown []byte) {
	if s.Mask == nil {
		return part
	}
	text := slices.Concat(s.held, part)
	for ; len(text) > 0; text = text[1:] {
		length, isOpen := s.Mask.match(text)
		if isOpen && !isLast {
			break
		} else if length > 0 && s.covered == 0 {
			shown, s.hasMasked = append(shown, Mark...), true
		}
		if s.covered = max(s.covered, length); s.covered == 0 {
			shown = append(shown, text[0])
		} else {
			s.covered--
		}
	}
	s.held = text
	return shown
}

// Bytes masks a whole text.
func (m *Mask) Bytes(text []byte) []byte { return (&Stream{Mask: m}).advance(text, true) }

// Reveals reports whether a text has something to mask.
func (m *Mask) Reveals(text string) bool { return !bytes.Equal(m.Bytes([]byte(text)), []byte(text)) }

func (m *Mask) value(v protoreflect.Value) (masked protoreflect.Value, isChanged bool) {
	switch text := v.Interface().(type) {
	case string:
		return protoreflect.ValueOfString(strings.ToValidUTF8(string(m.Bytes([]byte(text))), "?")), m.Reveals(text)
	case []byte:
		return protoreflect.ValueOfBytes(m.Bytes(text)), m.Reveals(string(text))
	}
	return v, false
}

// Message masks every text in a message, in place. It writes only where there is something to mask.
func (m *Mask) Message(message proto.Message) {
	if m == nil {
		return
	}
	_ = protorange.Range(message.ProtoReflect(), func(path protopath.Values) error { // It returns only this function's errors.
		last := path.Index(-1)
		masked, isChanged := m.value(last.Value)
		if !isChanged {
			return nil
		}
		switch parent := path.Index(-2).Value; last.Step.Kind() {
		case protopath.FieldAccessStep:
			parent.Message().Set(last.Step.FieldDescriptor(), masked)
		case protopath.ListIndexStep:
			parent.List().Set(last.Step.ListIndex(), masked)
		case protopath.MapIndexStep:
			parent.Map().Set(last.Step.MapIndex(), masked)
		default:
		}
		return nil
	})
}
