# shellcheck shell=bash
# Completes smd and smctl from what they say of themselves, so it is never out of date.

_smd() {
    local words
    words=$({
        "$1" --help | grep -o -- '--[a-z-]*'
        "$1" --simulated --print-config | sed -n 's/^#\([a-z_]*\) = .*/--\1/p' | tr _ -
    } 2>/dev/null)
    [[ $2 != -* ]] || mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}

_smctl() {
    local typed=() words i
    for ((i = 1; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == --json || ${COMP_WORDS[i]} == --socket ||
            ${COMP_WORDS[i - 1]} == --socket ]] || typed+=("${COMP_WORDS[i]}")
    done
    words=$("$1" complete -- "${typed[@]}")
    [[ ${typed[*]} != drill ]] || words+=" $("$1" drill | awk 'NR > 1 { print $1 }')"
    # With nothing to offer but options, the shell offers files.
    [[ $2 == -* ]] && words+=" --json --socket --help" || words=$(grep -v '^--' <<<"$words")
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}

complete -o default -F _smd smd
complete -o default -F _smctl smctl
