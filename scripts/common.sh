# Sourced by the other scripts. Keep to bash 3.2, which is what macOS has.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
VENV=${TEXTCAT_VENV:-$ROOT/.venv} # what pack.sh packs, and whose Spark cluster.sh runs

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

find_python() {
    local name
    for name in ${PYTHON:-python3 python3.13 python3.12 python3.11 python3.14 python}; do
        "$name" -c 'import sys; assert sys.version_info >= (3, 11); print(sys.executable)' 2>/dev/null && return
    done
    die "Python 3.11 or later is needed: install it, or set PYTHON to its path."
}

# install_into FOLDER PIP_ARGUMENTS...: make a virtual environment, and install unless that was done before.
install_into() {
    local folder=$1 python request
    shift
    if ! "$folder/bin/python" -m pip --version >/dev/null 2>&1; then
        python=$(find_python)
        # Links to an interpreter that has gone would survive a second `venv`.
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

java_from_system() {
    local sudo="" home
    if [ "$(id -u)" != 0 ]; then sudo="sudo -n"; fi # never wait for a password
    if command -v brew >/dev/null; then
        say "Installing Java 17 with Homebrew."
        quietly brew install openjdk@17 || return 1
    elif ! $sudo true 2>/dev/null; then
        return 1
    elif command -v apt-get >/dev/null; then
        say "Installing Java with apt-get."
        quietly $sudo apt-get update || return 1
        $sudo apt-get install -y openjdk-17-jre-headless >/dev/null 2>&1 ||
            quietly $sudo apt-get install -y openjdk-21-jre-headless || return 1
    elif command -v dnf >/dev/null; then
        say "Installing Java with dnf."
        $sudo dnf install -y java-17-openjdk-headless >/dev/null 2>&1 ||
            quietly $sudo dnf install -y java-21-openjdk-headless || return 1
    else
        return 1
    fi
    # An older Java may still come first on PATH or be in JAVA_HOME, so link the new one where it wins.
    for home in "$(brew --prefix openjdk@17 2>/dev/null)"/libexec{/openjdk.jdk/Contents/Home,} \
        /usr/lib/jvm/{java,jre}-{17,21}-openjdk*; do
        [ -x "$home/bin/java" ] || continue
        rm -rf "$1/java"
        mkdir -p "$1/java/lib" && ln -s "$home" "$1/java/lib/jvm"
        return
    done
}

# ensure_java FOLDER [NEWEST]
ensure_java() {
    local newest=${2:-99}
    has_java "$1" "$newest" && return
    from_conda_forge "$1/java" openjdk=17 || java_from_system "$1" || true
    has_java "$1" "$newest" ||
        die "Spark needs Java 17: install openjdk-17-jre-headless (macOS: brew install openjdk@17), or set JAVA_HOME to it."
}
