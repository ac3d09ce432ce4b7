# Completion of memrec and memrep, for bash-completion. The programs work out the candidates.
# shellcheck shell=bash

# The index in COMP_WORDS of words[$1]: bash splits at = and :, and `words` is not split there.
_memrec_split_index() {
	local IFS='' index=0
	local before="${words[*]:0:$1}"
	while [[ $before ]] && ((index < COMP_CWORD)); do
		before=${before#"${COMP_WORDS[index]}"}
		((++index))
	done
	echo "$index"
}

_memrec() {
	# shellcheck disable=SC2034 # _init_completion sets prev
	local cur prev words cword
	_init_completion -n =: || return

	local lines kind start line
	mapfile -t lines < <("${words[0]/#\~\//$HOME/}" --complete "${words[@]:1:cword-1}" "$cur" \
		2>/dev/null)
	read -r kind start <<<"${lines[0]-}"
	case $kind in
	command) _command_offset "$(_memrec_split_index "$start")" ;;
	files) cur=${cur:start} _filedir ;;
	dirs) cur=${cur:start} _filedir -d ;;
	words | list)
		# Readline replaces only what follows the last of its separators.
		local kept=${cur:0:start} separators=${COMP_WORDBREAKS//[^=:]/}
		[[ $separators ]] && kept=${kept##*["$separators"]}
		for line in "${lines[@]:1}"; do
			COMPREPLY+=("$kept${line%%$'\t'*}")
		done
		if [[ $kind == list ]]; then
			compopt -o nospace 2>/dev/null
		fi
		;;
	esac
	return 0
}

complete -F _memrec memrec memrep
