# shellcheck shell=sh
# The programs that the tests drive and Debian lacks, at pinned versions. Needs setup.sh.
#
# They are kept outside the checkout, which the tests' ordinary user may be unable to enter.

tools=${INTERPOSE_TOOLS:-/opt/interpose-test-tools}
new_git_version=2.56.0

# The copy of the lock file is made last, so an interrupted installation is done again.
install_npm_tools() {
    cmp -s "${source:?}/.ci/tools/package-lock.json" "$tools/npm/installed" && return
    say "installing the packages of .ci/tools/package.json in $tools/npm"
    rm -rf "$tools/npm" && cp -R "$source/.ci/tools" "$tools/npm" &&
        (cd "$tools/npm" && npm ci --no-audit --no-fund && cp package-lock.json installed)
}

install_new_git() {
    [ -e "$tools/git/installed-$new_git_version" ] && return
    command -v micromamba >/dev/null ||
        die "micromamba is not on PATH; it installs git $new_git_version from conda-forge"
    say "installing git $new_git_version in $tools/git"
    rm -rf "$tools/git" &&
        micromamba create --quiet --yes --prefix "$tools/git" --override-channels \
            --channel conda-forge "git=$new_git_version" &&
        touch "$tools/git/installed-$new_git_version"
}

# The new git stays off PATH, so that all other tests meet the distribution's.
install_tools() {
    [ -d "$tools" ] || mkdir -p "$tools" 2>/dev/null ||
        as_root install -d -o "$(id -u)" "$tools" || return
    (umask 022 && flock 9 && install_npm_tools && install_new_git) 9<"$tools" </dev/null >&2 ||
        return
    export PATH="$tools/npm/node_modules/.bin:$PATH" INTERPOSE_NEW_GIT="$tools/git/bin/git"
}
