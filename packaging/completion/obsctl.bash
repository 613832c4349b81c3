# shellcheck shell=bash
# Completion for obsctl and obsd. Commands and options are read from --help, so they are always
# those of the installed version. It does not need the bash-completion package.

# Prints "OPTION ARGUMENT" for each option of a command; ARGUMENT is empty for a plain flag.
_obsctl_options() {
	"$@" --help 2>/dev/null | awk '/^ +-/ {
		sub(/^ +/, ""); sub(/  .*/, ""); gsub(/,/, "")
		for (last = 1; $(last + 1) ~ /^-/; last++);
		argument = NF == last + 1 || $(last + 1) ~ /^[A-Z]+([^a-z]|$)|\|/ ? $(last + 1) : ""
		for (i = 1; i <= last; i++) print $i, ($i ~ /^-[0-9]/ ? "" : argument)
	}'
}

_obsctl_commands() {
	"$@" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z][a-z-]*\) .*/\1/p'
}

_obsctl_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
	[[ $1 != -[dfc] ]] || compopt -o filenames 2>/dev/null
}

_obsctl_value() {
	case $1:$2 in
	--verdict:*)
		_obsctl_offer -W 'signal-sent stack-overflow mapped-file unloaded-code double-destroy
			destroy-during-call use-after-transfer parent-destroyed exit-order use-after-destroy
			failed-completion null-handle null-dereference abort unknown'
		;;
	--format:*) _obsctl_offer -W 'jsonl csv markdown html' ;;
	*:TIME) _obsctl_offer -W 'today yesterday' ;;
	*:PID) _obsctl_offer -W "$(cd /proc && echo [0-9]*)" ;;
	*:DIR) _obsctl_offer -d ;;
	*FILE* | *PATH*) _obsctl_offer -f ;;
	esac
}

_obsctl() {
	local current=${COMP_WORDS[COMP_CWORD]} command=("${1/#\~/$HOME}")
	local index word option='' argument='' commands options
	COMPREPLY=()

	commands=$(_obsctl_commands "${command[@]}")
	for ((index = 1; index < COMP_CWORD; index++)); do
		word=${COMP_WORDS[index]}
		[[ $commands && $word != -* ]] || break
		# Only a known command is run, so that completing never acts on what was typed.
		grep -qxF -- "$word" <<<"$commands" || return 0
		command+=("$word")
		commands=
		((index > 1)) || commands=$(_obsctl_commands "${command[@]}")
	done
	if [[ $commands && $current != -* ]]; then
		_obsctl_offer -W "$commands"
		return 0
	fi

	options=$(_obsctl_options "${command[@]}")
	for (( ; index < COMP_CWORD; index++)); do
		word=${COMP_WORDS[index]}
		if [[ $argument ]]; then
			[[ $word == = ]] || argument=
		elif [[ ${command[1]:-} == run && ($word == -- || $word != -*) ]]; then
			# The rest is the watched program's own command line.
			[[ $word != -- ]] || index=$((index + 1))
			if ((index == COMP_CWORD)); then _obsctl_offer -c; else _obsctl_offer -f; fi
			return 0
		else
			option=$word
			argument=$(awk -v word="$word" '$1 == word { print $2; exit }' <<<"$options")
		fi
	done

	if [[ $argument ]]; then
		current=${current#=}
		_obsctl_value "$option" "$argument"
	elif [[ $current == -* ]]; then
		_obsctl_offer -W "$(cut -d ' ' -f 1 <<<"$options"$'\n--help' | sort -u)"
	elif [[ ${command[1]:-} == run ]]; then
		_obsctl_offer -c
	else
		_obsctl_offer -f
	fi
	return 0
}

complete -F _obsctl obsctl obsd
