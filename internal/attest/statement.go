package attest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	slsa "github.com/in-toto/attestation/go/predicates/provenance/v1"
	intoto "github.com/in-toto/attestation/go/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

const (
	predicateType = "https://slsa.dev/provenance/v1"
	// buildType tells a reader how to interpret the parameters. A change that an older kiln would misread needs a new value.
	buildType = "https://github.com/kiln/kiln/blob/main/docs/releases.md#provenance"
	sha256    = "sha256"
)

func (p *Provenance) statement() ([]byte, error) {
	definition := &slsa.BuildDefinition{BuildType: buildType, ExternalParameters: &structpb.Struct{}, InternalParameters: &structpb.Struct{}}
	for _, input := range p.Inputs {
		definition.ResolvedDependencies = append(definition.ResolvedDependencies, &intoto.ResourceDescriptor{Name: input.Name, Digest: input.Digest})
	}
	predicate := &slsa.Provenance{BuildDefinition: definition, RunDetails: &slsa.RunDetails{
		Builder:  &slsa.Builder{Id: p.Builder, Version: map[string]string{"kiln": p.KilnVersion}},
		Metadata: &slsa.BuildMetadata{InvocationId: p.Invocation, StartedOn: timestamppb.New(p.Started), FinishedOn: timestamppb.New(p.Finished)},
	}}
	statement := &intoto.Statement{Type: intoto.StatementTypeUri, PredicateType: predicateType, Predicate: &structpb.Struct{}}
	for _, file := range p.Files {
		statement.Subject = append(statement.Subject, &intoto.ResourceDescriptor{Name: file.Name, Digest: map[string]string{sha256: file.SHA256}})
	}
	err := cmp.Or(fill(definition.GetExternalParameters(), p.Request), fill(definition.GetInternalParameters(), p.Record),
		predicate.Validate(), convertMessage(statement.GetPredicate(), predicate), statement.Validate())
	if err != nil {
		return nil, err
	}
	spaced, err := protojson.Marshal(statement)
	var compact bytes.Buffer
	err = cmp.Or(err, json.Compact(&compact, spaced))
	return compact.Bytes(), err
}

func parseStatement(payload []byte) (*Provenance, error) {
	statement, predicate, p := &intoto.Statement{}, &slsa.Provenance{}, &Provenance{}
	if err := cmp.Or(lenient.Unmarshal(payload, statement), statement.Validate(), convertMessage(predicate, statement.GetPredicate())); err != nil {
		return nil, fmt.Errorf("it holds no in-toto statement: %w", err)
	}
	definition, run := predicate.GetBuildDefinition(), predicate.GetRunDetails()
	if statement.GetPredicateType() != predicateType || definition.GetBuildType() != buildType {
		return nil, errors.New("it holds no provenance of a release that this kiln knows")
	}
	for _, subject := range statement.GetSubject() {
		p.Files = append(p.Files, File{subject.GetName(), subject.GetDigest()[sha256]})
	}
	for _, dependency := range definition.GetResolvedDependencies() {
		p.Inputs = append(p.Inputs, Input{dependency.GetName(), dependency.GetDigest()})
	}
	p.Builder, p.KilnVersion, p.Invocation = run.GetBuilder().GetId(), run.GetBuilder().GetVersion()["kiln"], run.GetMetadata().GetInvocationId()
	p.Started, p.Finished = run.GetMetadata().GetStartedOn().AsTime(), run.GetMetadata().GetFinishedOn().AsTime()
	return p, cmp.Or(read(&p.Request, definition.GetExternalParameters()), read(&p.Record, definition.GetInternalParameters()))
}

// lenient passes over fields that it does not know, as in-toto and SLSA ask of a reader.
var lenient = protojson.UnmarshalOptions{DiscardUnknown: true}

// convertMessage converts one message to another type by way of JSON.
func convertMessage(to, from proto.Message) error {
	text, err := protojson.Marshal(from)
	return cmp.Or(err, lenient.Unmarshal(text, to))
}

func fill[T Request | Record](to *structpb.Struct, from T) error {
	text, err := json.Marshal(from)
	return cmp.Or(err, protojson.Unmarshal(text, to))
}

func read[T Request | Record](to *T, from *structpb.Struct) error {
	text, err := json.Marshal(from.AsMap())
	return cmp.Or(err, json.Unmarshal(text, to))
}
