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
        [[ ${COMP_WORDS[i]} == -* || ${COMP_WORDS[i - 1]} == --socket ]] || typed+=("${COMP_WORDS[i]}")
    done
    words=$("$1" --help | awk -v first="${typed[0]-}" -v want="${2:0:1}" -v count=${#typed[@]} '
        /^Examples/ { exit }
        !/^  [a-z]/ { next }
        want != "-" && count == 0 { print $1 }
        $1 != first { next }
        want != "-" && count == 1 && $2 ~ /^[a-z|-]+$/ { gsub(/\|/, " ", $2); print $2 }
        want == "-" { while (match($0, /--[a-z-]+/)) { print substr($0, RSTART, RLENGTH); $0 = substr($0, RSTART + RLENGTH) } }')
    [[ ${typed[*]} != drill ]] || words+=" $("$1" drill | awk 'NR > 1 { print $1 }')"
    mapfile -t COMPREPLY < <(compgen -W "$words --json --socket --help" -- "$2")
}

complete -o default -F _smd smd
complete -o default -F _smctl smctl
