#!/bin/sh
# Usage: man_options.sh FUNCSTAT
# Prints the options for the man page, from the program's own help.
set -eu

for command in $("$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
	"$1" "$command" --help | sed -n "/^Options:/,\$s/^  /$command /p"
done | awk '{
	command = $1
	sub(/^[a-z]* +/, "")
	match($0, /^(-., )?--[^ ]+( [A-Z[][^ ]*)?/)
	option = substr($0, 1, RLENGTH)
	if (!(option in help))
		order[++count] = option
	help[option] = substr($0, RLENGTH + 1)
	commands[option] = commands[option] ", " command
} END {
	for (i = 1; i <= count; i++) {
		text = help[order[i]]
		sub(/^ +/, "", text)
		printf ".TP\n.B %s\n%s.\nFor %s.\n", order[i], toupper(substr(text, 1, 1)) substr(text, 2),
			substr(commands[order[i]], 3)
	}
}' | sed 's/-/\\-/g'
