package buildsystem

import (
	"regexp"
	"slices"
	"strconv"
)

// CMake is the name of that build system.
const CMake = "cmake"

var cmake = System{
	Name: CMake,
	Markers: []Marker{
		{File: "CMakeLists.txt", ProjectName: regexp.MustCompile(`(?im)^\s*project\s*\(\s*"?([\w.+-]+)["\s)]`), InErrors: true},
	},
	Tools:               []string{"cmake"},
	ExampleConfigureArg: "-DCMAKE_BUILD_TYPE=Release",
	OutOfTree:           true,
	ConfigureArgs:       cmakeArgs,
	Commands: map[string]func(Job) []string{
		StepConfigure: func(job Job) []string {
			return append([]string{"cmake", "-S", job.Source, "-B", "."}, cmakeArgs(job)...)
		},
		StepMake: func(job Job) []string {
			return slices.Concat([]string{"cmake", "--build", ".", "--parallel", strconv.Itoa(job.Parallelism), "--"}, job.MakeArgs)
		},
		StepInstall: func(Job) []string { return []string{"cmake", "--install", "."} },
		StepCheck: func(job Job) []string {
			return []string{"ctest", "--output-on-failure", "--parallel", strconv.Itoa(job.Parallelism)}
		},
	},
	ConfigureLogs: []string{"CMakeFiles/CMake*.log", "CMakeFiles/CMakeConfigureLog.yaml", "**/config.log"},
}

func cmakeArgs(job Job) []string {
	return append([]string{"-DCMAKE_INSTALL_PREFIX=" + job.Prefix}, job.ConfigureArgs...)
}
