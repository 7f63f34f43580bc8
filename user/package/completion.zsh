#compdef funcstat
# Completes funcstat from its own help and lists.

local funcstat=$words[1] previous=$words[CURRENT-1] help
local -a found process

if (( CURRENT == 2 )); then
	found=(${(f)"$($funcstat --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\)  */\1:/p')"})
	_describe command found
	return
fi
if (( words[(i)--] < CURRENT )); then
	(( CURRENT -= words[(i)--] ))
	shift $words[(i)--] words
	_normal
	return
fi
help=$($funcstat $words[2] --help 2>/dev/null)
(( words[(i)-p] < $#words )) && process=(-p $words[words[(i)-p]+1])

case $previous in
-e|--event)
	compset -P '*,'
	compadd -qS, -- ${(f)"$($funcstat list --events 2>/dev/null)"} ;;
--by) compadd thread process cpu cgroup caller ;;
--return) compadd auto uretprobe sites ;;
--user) _users ;;
-p|--pid) _pids ;;
*)
	if [[ $PREFIX == -* ]]; then
		found=(${(f)"$(sed -n 's/^  \(-., \|    \)\(--[a-z-]*\)[^ ]* [^ ]*  */\2:/p' <<<$help)"})
		_describe option found
	elif [[ -z $PREFIX || $words[2] == (report|diff) || $help == *" $previous"(,\ --[a-z-]##|)\ [A-Z[]* ||
		($PREFIX == */* && $PREFIX != *:*) ]]; then
		_files
	else
		found=(${(f)"$($funcstat list --names $process "${(Q)PREFIX}*" 2>/dev/null)"})
		compset -P 1 '*:'
		compadd -a found
	fi ;;
esac
