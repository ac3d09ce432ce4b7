#compdef memrec memrep
# The programs work out the candidates.

local -a lines candidates suffix
local kind start line help

lines=("${(@f)$(${(Q)words[1]/#\~\//$HOME/} --complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
kind=${lines[1]% *} start=${lines[1]#* }

case $kind in
command)
	shift $start words
	(( CURRENT -= start ))
	_normal
	;;
files)
	compset -p $start
	_files
	;;
dirs)
	compset -p $start
	_files -/
	;;
words | list)
	compset -p $start
	for line in "${(@)lines[2,-1]}"; do
		help=${line#*$'\t'}
		candidates+=("${${line%%$'\t'*}//:/\\:}${help:+:$help}")
	done
	[[ $kind == list ]] && suffix=(-S '')
	_describe -t values value candidates "${suffix[@]}"
	;;
*)
	return 1
	;;
esac
