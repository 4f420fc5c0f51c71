kiln_init_modules() {
	local kiln_scripts=("$@") kiln_script
	set --
	for kiln_script in "${kiln_scripts[@]}"; do . "$kiln_script"; done
	unset BASH_ENV ENV # Else each shell of the build would read them again.
}

# A modulefile that gives up leaves the status at 0, and is-loaded does not know that gcc/12 has become gcc/12.2.
kiln_load_modules() {
	local kiln_module kiln_before
	for kiln_module; do
		kiln_before=$LOADEDMODULES
		LMOD_TERM_WIDTH=250 module load "$kiln_module" || return # Else it breaks its errors in two.
		if [[ $LOADEDMODULES == "$kiln_before" && :$LOADEDMODULES: != *:"$kiln_module"[:/.]* ]] && ! module is-loaded "$kiln_module"; then
			echo "error: the module \"$kiln_module\" did not load"
			return 1
		fi
	done
	echo "Loaded modules: ${LOADEDMODULES//:/ }"
}
