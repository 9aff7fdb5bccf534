#!/bin/bash
# Completion for cs-record, x86-record and decode. Views and options come from their --help.
_hwtrace() {
    local word=${COMP_WORDS[COMP_CWORD]} program=("$1") views='' words
    if [ "${1##*/}" = decode ]; then
        views=$("$1" --help | sed -n '/^Views/,/^$/s/^  \([a-z]\+\) .*/\1/p')
        if [ "$COMP_CWORD" -gt 1 ] && grep -qxF -- "${COMP_WORDS[1]}" <<<"$views"; then
            program+=("${COMP_WORDS[1]}")
        fi
    fi
    if [[ $word == -* ]]; then
        words=$("${program[@]}" --help | grep -oE '^ +(-., )?--[a-z][a-z-]*' | grep -oE -- '--.*')
    elif [ "$COMP_CWORD" = 1 ]; then
        words=$views
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _hwtrace cs-record x86-record decode
