# shellcheck shell=sh disable=SC2034 # the callers use the lists
# Packages, builds and test runs, for ./interpose, tests/run and .ci/run. The caller sets
# $source to the checkout. Only run_tests reads standard input or writes standard output.
#
# A list holds Debian or Ubuntu packages. A|B is either one, and /NAME a program on PATH.

build_packages='gcc libc6-dev cmake ninja-build pkg-config libcapstone-dev libgit2-dev
    libjansson-dev libllhttp-dev|node-llhttp libpsl-dev libseccomp-dev libssl-dev libsystemd-dev
    libunwind-dev libxxhash-dev'
node_packages='/node|nodejs /npm|npm'
test_packages="$node_packages ca-certificates check curl dpkg-dev file git git-lfs groff-base htop iproute2 make
    musl-tools openssl
    less lsof procps python3 python3-jsonschema strace tinyproxy-bin tmux vim zsh"

say() {
    printf 'interpose: %s\n' "$*" >&2
}

die() {
    say "$@"
    exit 125
}

alternatives() {
    printf '%s\n' "$1" | tr '|' ' '
}

is_present() {
    for choice in $(alternatives "$1"); do
        case $choice in
        /*) command -v "${choice#/}" >/dev/null && return ;;
        *) dpkg-query -W -f '${db:Status-Status}\n' "$choice" 2>/dev/null |
            grep -qx installed && return ;;
        esac
    done
    return 1
}

# grep reads to the end: under pipefail a writer that is cut short counts as a failure.
first_available() {
    for choice in $(alternatives "$1"); do
        case $choice in /*) continue ;; esac
        apt-cache policy "$choice" 2>/dev/null | grep 'Candidate: [0-9]' >/dev/null && break
    done
    printf '%s\n' "$choice"
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# The question goes to the terminal, since standard input belongs to the sandboxed command.
may_install() {
    [ "$(id -u)" = 0 ] && return
    command -v sudo >/dev/null || return
    [ "${CI:-}" = true ] && return
    (: </dev/tty) 2>/dev/null || return
    printf 'interpose: install%s with sudo apt-get? [y/N] ' "$1" >/dev/tty
    read -r answer </dev/tty
    case $answer in [yY]*) ;; *) return 1 ;; esac
}

# install_packages LIST. On other distributions CMake names what is missing.
install_packages() (
    command -v dpkg-query >/dev/null || return 0
    export LC_ALL=C
    missing='' names=''
    for wanted in $1; do
        is_present "$wanted" && continue
        missing="$missing $wanted"
        names="$names $(first_available "$wanted")"
    done
    [ -n "$missing" ] || return 0
    may_install "$names" || die "packages are missing; as root, run: apt-get install$names"
    say "installing$names"
    exec </dev/null >&2
    as_root apt-get update -qq || say "cannot update the package lists; trying with the old ones"
    set --
    for wanted in $missing; do
        set -- "$@" "$(first_available "$wanted")"
    done
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=300 "$@" || die "apt-get could not install $*"
)

# build DIRECTORY [CMAKE-OPTION...]. Prints the compiler's output only if it fails.
build() (
    tree=$1
    shift
    mkdir -p "$tree" || die "cannot create $tree; set INTERPOSE_BUILD to a folder of yours"
    exec 9>"$tree/.lock" </dev/null
    flock 9
    if [ ! -e "$tree/CMakeCache.txt" ] && command -v ninja >/dev/null; then
        set -- -G Ninja "$@"
    fi
    say "building in $tree"
    touch "$tree/.started"
    if ! { cmake -S "${source:?}" -B "$tree" "$@" &&
        cmake --build "$tree" --parallel "$(nproc)"; } >"$tree/build.log" 2>&1 9>&-; then
        tail -n 40 "$tree/build.log" >&2
        die "the build failed; all of its output is in $tree/build.log"
    fi
    mv "$tree/.started" "$tree/.built"
)

# run_tests DIRECTORY [CTEST-OPTION...]. Ends with the list of skipped cases. If
# $INTERPOSE_ALLOWED_SKIPS names a file, a skip that is not in it is a failure.
run_tests() (
    tree=$1
    shift
    results=$(mktemp) || exit
    trap 'rm -f "$results"' EXIT
    status=0
    # A size of 0 keeps all of a test's output, in which the skips are.
    ctest --test-dir "$tree" --output-on-failure --no-tests=error --parallel "$(nproc)" "$@" \
        --output-junit "$results" --test-output-size-passed 0 --test-output-size-failed 0 ||
        status=$?
    # With --show-only and its like, nothing ran.
    [ -s "$results" ] || [ -n "${INTERPOSE_ALLOWED_SKIPS:-}" ] || exit "$status"
    python3 "${source:?}/tests/skips.py" "$results" "${INTERPOSE_ALLOWED_SKIPS:-}" || status=1
    exit "$status"
)
