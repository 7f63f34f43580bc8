# Completes funcstat from its own help and lists.
# shellcheck shell=bash

_funcstat_words() {
	local funcstat=$1 command=$2 previous=$3 word=$4 object=

	if [[ -z $command ]]; then
		"$funcstat" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'
		return
	fi
	case $previous in
	-e | --event) "$funcstat" list --events | sed "s|^|${word%"${word##*,}"}|" ;;
	--by) printf '%s\n' thread process cpu cgroup caller ;;
	--return) printf '%s\n' auto uretprobe sites ;;
	--user) cut -d: -f1 /etc/passwd ;;
	*)
		if [[ $word == -* ]]; then
			"$funcstat" "$command" --help | sed -n 's/^  \(-., \|    \)\(--[a-z-]*\).*/\2/p'
		elif [[ -n $word && ! $command =~ report|diff|doctor ]] &&
			! "$funcstat" "$command" --help | grep -qE -- "^ +(-., )?($previous, [^ ]+|$previous) [A-Z[]"; then
			[[ $word != *:* ]] || object=${word%%:*}:
			[[ $word != */* || -n $object ]] || return 0
			"$funcstat" list --names "${@:5}" "$word*" | sed "s|^|$object|"
		fi
		;;
	esac
}

_funcstat() {
	local line=${COMP_LINE:0:COMP_POINT} words word process=() i

	read -ra words <<<"$line"
	[[ $line != *" " ]] || words+=("")
	word=${words[-1]}
	for ((i = 2; i < ${#words[@]} - 1; i++)); do
		[[ ${words[i]} != -- ]] || return 0
		[[ ${words[i]} != -p ]] || process=(-p "${words[i + 1]}")
	done
	((${#words[@]} > 2)) && i=${words[1]} || i=
	COMPREPLY=()
	while read -r line; do
		[[ $line == "$word"* ]] || continue
		# The shell replaces only what follows the last colon.
		[[ $COMP_WORDBREAKS != *:* ]] || line=${line#"${word%"${word##*:}"}"}
		printf -v line %q "$line"
		COMPREPLY+=("${line//\\,/,}")
	done < <(_funcstat_words "${words[0]}" "$i" "${words[-2]}" "$word" "${process[@]}" 2>/dev/null)
}

complete -o default -F _funcstat funcstat
