# Sourced by the other scripts. Keep to bash 3.2, which is what macOS has.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
VENV=${TEXTCAT_VENV:-$ROOT/.venv} # what pack.sh packs, and whose Spark cluster.sh runs
PREFERRED_PYTHON=$(cat "$ROOT/.python-version")

say() { echo "$*" >&2; }

die() {
    say "$*"
    exit 1
}

# Show a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    say "$output"
    return 1
}

# The interpreter behind a command, if it is new enough. A pyenv shim runs only a version that is selected.
supported_python() {
    local check='import sys; assert sys.version_info >= (3, 13); print(sys.executable)'
    { "$1" -c "$check" || PYENV_VERSION=${1#python} "$1" -c "$check"; } 2>/dev/null
}

find_python() {
    local version
    if [ -n "${PYTHON:-}" ]; then
        supported_python "$PYTHON" || die "PYTHON is $PYTHON, which does not run as Python 3.13 or later."
        return
    fi
    # python3 comes last, because it may be too new for the libraries' wheels.
    for version in "$PREFERRED_PYTHON" 3.14 3.13 3; do supported_python "python$version" && return; done
    die "Python $PREFERRED_PYTHON is needed: install it, or set PYTHON to its path."
}

# install_into FOLDER PIP_ARGUMENTS...: make a virtual environment, and install unless that was done before.
install_into() {
    local folder=$1 python request
    shift
    if ! { supported_python "$folder/bin/python" && "$folder/bin/python" -m pip --version; } >/dev/null 2>&1; then
        python=$(find_python)
        # Links to an interpreter that is too old, or has gone, would survive a second `venv`.
        rm -f "$folder"/bin/python* "$folder/installed"
        quietly "$python" -m venv "$folder" || die "Could not make $folder. On Debian or Ubuntu, install python3-venv."
    fi
    request="$(cksum <"$ROOT/pyproject.toml") $*"
    grep -qxF -- "$request" "$folder/installed" 2>/dev/null && return
    say "Installing into ${folder#"$ROOT"/}; the first time takes a few minutes."
    quietly "$folder/bin/python" -m pip install "$@" || die "pip could not install into $folder."
    echo "$request" >>"$folder/installed"
}

# Use an environment, and the Java inside it if it has one. spark-submit finds both through these variables.
activate() {
    export PATH="$1/bin:$PATH"
    unset SPARK_HOME PYSPARK_PYTHON PYSPARK_DRIVER_PYTHON
    if [ -d "$1/java/lib/jvm" ]; then export JAVA_HOME="$1/java/lib/jvm"; fi
}

# has_java FOLDER NEWEST: whether the Java that Spark would pick is between 17 and NEWEST.
has_java() {
    local java=${JAVA_HOME:+$JAVA_HOME/bin/}java version
    if [ -d "$1/java/lib/jvm" ]; then java=$1/java/lib/jvm/bin/java; fi
    version=$("$java" -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p') || return 1
    [ "${version:-0}" -ge 17 ] && [ "$version" -le "$2" ]
}

# from_conda_forge FOLDER PACKAGE
from_conda_forge() {
    local tool
    for tool in micromamba mamba conda; do
        command -v "$tool" >/dev/null || continue
        say "Installing $2 from conda-forge into ${1#"$ROOT"/}."
        rm -rf "$1"
        quietly "$tool" create --yes --prefix "$1" --override-channels --channel conda-forge "$2" && return
        rm -rf "$1"
    done
    return 1
}

# link_java FOLDER VERSION: another Java may come first on PATH or be in JAVA_HOME, so link this one where it wins.
link_java() {
    local home
    for home in /usr/lib/jvm/{java,jre,temurin}-"$2"-* \
        "$(brew --prefix "openjdk@$2" 2>/dev/null)"/libexec{/openjdk.jdk/Contents/Home,}; do
        [ -x "$home/bin/java" ] || continue
        rm -rf "$1/java"
        mkdir -p "$1/java/lib" && ln -s "$home" "$1/java/lib/jvm"
        return
    done
    return 1
}

# java_from_system VERSION
java_from_system() {
    local sudo=""
    if [ "$(id -u)" != 0 ]; then sudo="sudo -n"; fi # never wait for a password
    if command -v brew >/dev/null; then
        say "Installing Java $1 with Homebrew."
        quietly brew install "openjdk@$1"
    elif ! $sudo true 2>/dev/null; then
        return 1
    elif command -v apt-get >/dev/null; then
        say "Installing Java $1 with apt-get."
        quietly $sudo apt-get update && quietly $sudo apt-get install -y "openjdk-$1-jre-headless"
    elif command -v dnf >/dev/null; then
        say "Installing Java $1 with dnf."
        quietly $sudo dnf install -y "java-$1-openjdk-headless"
    else
        return 1
    fi
}

# ensure_java FOLDER [NEWEST]: without a Java that suits Spark, get the newest that this system has to offer.
ensure_java() {
    local newest=${2:-25} version versions=""
    has_java "$1" "${2:-99}" && return
    for version in 25 21 17; do
        if [ "$version" -le "$newest" ]; then versions+=" $version"; fi
    done
    for version in $versions; do link_java "$1" "$version" && return; done
    from_conda_forge "$1/java" "openjdk=$newest" && return
    for version in $versions; do java_from_system "$version" && link_java "$1" "$version" && return; done
    die "Spark needs Java: install openjdk-$newest-jre-headless (macOS: brew install openjdk@$newest), or set JAVA_HOME."
}
