package recipe

import (
	_ "embed"
	"strings"

	"github.com/kiln/kiln/internal/recipe/buildsystem"
)

//go:embed schema.json
var schemaTemplate string

// Schema is a JSON Schema of a recipe, for editors. It knows the keys and their shapes; Parse checks more.
// It is schema.json with the names of the build systems filled in.
var Schema = strings.Replace(schemaTemplate, "BUILD_SYSTEMS", strings.Join(buildsystem.Names(), `", "`), 1)
