#compdef obsctl obsd
# Commands and options are read from --help, so they are always those of the installed version.

_obsctl_action() {
  case $1:$2 in
    --verdict:*) REPLY='(signal-sent stack-overflow mapped-file unloaded-code double-destroy
      destroy-during-call use-after-transfer parent-destroyed exit-order use-after-destroy
      failed-completion null-handle null-dereference abort unknown)' ;;
    --format:*) REPLY='(jsonl csv markdown html)' ;;
    *:TIME) REPLY='(today yesterday)' ;;
    *:PID) REPLY=_pids ;;
    *:DIR) REPLY='_files -/' ;;
    *FILE*|*PATH*) REPLY=_files ;;
    *) REPLY=' ' ;;
  esac
}

# Adds to $specs the options of one line of help: "-S, --since TIME   what it does".
_obsctl_add_options() {
  local -a fields=(${=${1%%  *}//,/})
  local text=${${${1#*  }## #}//(#m)[\[\]\\]/\\$MATCH} option argument REPLY
  local -a options=(${(M)fields:#-*})

  argument=${fields[$#options + 1]}
  (( $#fields == $#options + 1 )) || [[ $argument == ([A-Z]##(|[^a-z]*)|*\|*) ]] || argument=
  for option in $options; do
    if [[ -z $argument || $option == -<-> ]]; then
      specs+=("*${option}[$text]")
    else
      _obsctl_action $option $argument
      [[ $option == --* ]] && option+== || option+=+
      specs+=("*${option}[$text]:${argument//:/\\:}:$REPLY")
    fi
  done
}

_obsctl() {
  local -a command=(${~words[1]}) help verbs specs
  local line

  while true; do
    help=("${(@f)$(_call_program help ${(q)command} --help 2>/dev/null)}")
    (( $#command < 3 && $help[(I)Commands:] )) || break
    verbs=()
    for line in "${(@)help[$help[(I)Commands:] + 1, -1]}"; do
      [[ -n $line ]] || break
      [[ $line == '  '[a-z]* ]] && verbs+=("${${=line}[1]}:${${line#  *  }## #}")
    done
    if (( CURRENT == 2 )); then
      [[ $PREFIX == -* ]] && break
      _describe command verbs
      return
    fi
    # Only a known command is run, so that completing never acts on what was typed.
    (( $verbs[(I)${(b)words[2]}:*] )) || return 1
    command+=($words[2])
    shift words
    (( CURRENT-- ))
  done

  for line in ${(M)help:# ##-*}; do
    _obsctl_add_options ${line## #}
  done
  [[ $specs == *--help\[* ]] || specs+=('--help[show the help]')
  if [[ $command[2] == run ]]; then
    _arguments -S $specs '(-)1:command:_command_names -e' '*::argument:_normal'
  else
    _arguments -S $specs '*:file:_files'
  fi
}

_obsctl "$@"
