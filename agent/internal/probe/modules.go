package probe

// moduleInits are the scripts that define `module`. The login shell's scripts come first, since they set MODULEPATH too.
var moduleInits = []string{
	"etc/profile.d/z00_lmod.sh", "etc/profile.d/lmod.sh", "etc/profile.d/modules.sh",
	"usr/share/lmod/lmod/init/profile", "opt/apps/lmod/lmod/init/profile", "usr/share/[Mm]odules/init/bash",
}

// ModuleScripts returns what bash must source to have `module`, or nothing on a host with no module system.
func (h Host) ModuleScripts() []string {
	var inUse []string
	for _, home := range h.fromEnvironment("MODULESHOME") {
		inUse = h.Files.Glob(home, "init/bash")
	}
	installed := h.Files.Glob("/", moduleInits...)
	if len(installed) == 0 || len(inUse) > 0 && h.Getenv("MODULEPATH") != "" {
		return inUse
	}
	return append(h.Files.Glob("/", "etc/profile.d/00-modulepath.sh"), installed[0])
}
