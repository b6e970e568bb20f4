# shellcheck shell=bash
# Completes isotune and isotuned. Commands and options are read from the program's own --help.

_isotune_values() {
    case $3 in
    --strategy) echo auto evolution random exhaustive ;;
    --isolation) echo process reuse ;;
    --fallback) echo default ;;
    # The command's summary ends with "as A, B or C".
    --format) "$1" "$2" --help 2>/dev/null | sed -nE '3 { s/.* as //; s/[,.]| or\b//gp }' ;;
    esac
}

_isotune() {
    local program=${1/#\~\//$HOME/} word=$2 before=$3 command='' words=''
    [[ ${program##*/} == isotune ]] && ((COMP_CWORD > 1)) && command=${COMP_WORDS[1]}
    # Bash splits --option=value into three words.
    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}
    if [[ $word == -* ]]; then
        words=$("$program" ${command:+"$command"} --help 2>/dev/null |
            grep -oE -- '(^  |, )--[a-z-]+' | tr -d ,)
        words=${words:---help --version}
    elif [[ ${program##*/} == isotune && ! $command ]]; then
        words=$("$program" --help 2>/dev/null | sed -nE 's/^  ([a-z]+) .*/\1/p')
    else
        words=$(_isotune_values "$program" "$command" "$before")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _isotune isotune isotuned
