#!/usr/bin/env bash
# Real servers on loopback, to try jobs against. docs/cluster.md describes them.
#
#   scripts/cluster.sh start [spark] [hdfs] [yarn] [s3] [hive] [iceberg] [delta]    by default, spark
#   source build/cluster/env                                                        points Spark at them
#   scripts/cluster.sh fs -ls /                                                     Hadoop's file shell
#   scripts/cluster.sh stop
#
# CLUSTER_DIR (build/cluster) gets the settings, data and logs. CLUSTER_PORT (7077) is the first of nine ports.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

SERVICES="spark s3 hdfs yarn hive iceberg delta" # in the order in which they start
USAGE="Usage: scripts/cluster.sh start [SERVICE...] | fs ARGUMENTS... | stop. The services: $SERVICES."

state=${CLUSTER_DIR:-$ROOT/build/cluster}
mkdir -p "$state"
state=$(cd "$state" && pwd)
conf=$state/conf
port=${CLUSTER_PORT:-7077}
downloads=${XDG_CACHE_HOME:-$HOME/.cache}/textcat-spark-servers
source "$ROOT/scripts/servers/services.sh"

use_environment() {
    [ -x "$VENV/bin/python" ] || die "Run scripts/setup.sh first."
    activate "$VENV"
    SPARK_HOME=$(python -c 'from importlib.util import find_spec; print(*find_spec("pyspark").submodule_search_locations)')
    java=${JAVA_HOME:+$JAVA_HOME/bin/}java
}

# jar GROUP:ARTIFACT:VERSION[:TYPE]: its path, fetched by Maven the first time.
jar() {
    local group artifact version type
    IFS=: read -r group artifact version type <<<"$1"
    local file=$downloads/$artifact-$version.${type:-jar}
    if [ ! -f "$file" ]; then
        command -v mvn >/dev/null || die "This server is a Maven artifact: install Maven."
        say "Fetching $1."
        (cd "$state" && quietly mvn -B -q dependency:copy -Dartifact="$1" -DoutputDirectory=fetched) ||
            die "Maven could not fetch $group's $artifact $version."
        mkdir -p "$downloads" && mv "$state/fetched/${file##*/}" "$file"
    fi
    echo "$file"
}

# for_clients COORDINATES...: put jars on the class path of drivers and executors.
for_clients() {
    local coordinates file
    for coordinates; do
        file=$(jar "$coordinates")
        ln -sf "$file" "$state/jars/"
    done
}

# site NAME: add the "key value" lines of standard input to Hadoop's NAME-site.xml.
site() {
    cat >>"$conf/.$1"
    {
        echo "<configuration>"
        awk '{ print "  <property><name>" $1 "</name><value>" $2 "</value></property>" }' "$conf/.$1"
        echo "</configuration>"
    } >"$conf/$1-site.xml"
}

# A process id can be reused after a reboot, so the command line must name this cluster too.
running() {
    [ -f "$state/$1.pid" ] && [[ $(ps -ww -o args= -p "$(cat "$state/$1.pid")") == *"$state/"* ]]
}

# launch NAME COMMAND...
launch() {
    local name=$1
    shift
    : >"$state/$name.log"
    (cd "$state" && exec nohup "$@" >>"$name.log" 2>&1 </dev/null) &
    echo $! >"$state/$name.pid"
}

# await NAME COMMAND...: until the command succeeds.
await() {
    local name=$1
    shift
    for _ in $(seq 480); do
        "$@" >/dev/null 2>&1 && return
        kill -0 "$(cat "$state/$name.pid")" 2>/dev/null || break
        sleep 0.5
    done
    die "The $name did not start. See $state/$name.log."
}

await_log() { await "$1" grep -q "$2" "$state/$1.log"; }

start() {
    local name wanted=" ${*:-spark} "
    for name in $wanted; do [[ " $SERVICES " == *" $name "* ]] || die "$USAGE"; done
    if [[ $wanted == *" yarn "* ]]; then wanted+="hdfs "; fi # YARN stages its jobs there
    for name in $PROCESSES; do
        if running "$name"; then die "A cluster is already running from $state. Stop it first."; fi
    done
    use_environment
    if [ ! -f "$state/env" ] && [ -e "$conf" -o -e "$state/jars" ]; then die "$state is not a cluster's folder."; fi
    : >"$state/env"
    rm -rf "$conf" "$state/jars"
    mkdir -p "$conf" "$state/jars"
    cp "$ROOT/scripts/servers/log4j2.properties" "$state"
    printf 'export %s=%q\n' HADOOP_CONF_DIR "$conf" HADOOP_USER_NAME "$CLIENT" SPARK_DIST_CLASSPATH "$state/jars/*" \
        SPARK_LOCAL_IP 127.0.0.1 AWS_EC2_METADATA_DISABLED true >"$state/env"
    source "$state/env"
    # The nodes get a Python with nothing installed, as on a real cluster.
    python -m venv --clear --without-pip "$state/python"
    node_path=$state/python/bin:${PATH#*:}
    unset PYTHONPATH

    trap stop EXIT
    for name in $SERVICES; do
        if [[ $wanted == *" $name "* ]]; then "start_$name"; fi
    done
    if [ -f "$conf/spark-defaults.conf" ]; then printf 'export SPARK_CONF_DIR=%q\n' "$conf" >>"$state/env"; fi
    trap - EXIT
}

stop() {
    local name
    for name in $PROCESSES; do
        if running "$name"; then kill "$(cat "$state/$name.pid")"; fi
        for _ in $(seq 100); do
            running "$name" || break
            sleep 0.2
        done
        if running "$name"; then kill -9 "$(cat "$state/$name.pid")"; fi
        rm -f "$state/$name.pid"
    done
}

file_shell() {
    # Java 25 warns about Hadoop's native calls and its use of Unsafe. Older ones lack the second option.
    "$java" -XX:+IgnoreUnrecognizedVMOptions --enable-native-access=ALL-UNNAMED --sun-misc-unsafe-memory-access=allow \
        -XX:TieredStopAtLevel=1 -cp "$conf:$SPARK_HOME/jars/*:$state/jars/*" org.apache.hadoop.fs.FsShell "$@"
}

fs() {
    [ -f "$state/env" ] || die "Start a cluster first."
    use_environment
    source "$state/env"
    file_shell "$@"
}

case "${1:-}" in
start | stop | fs) "$@" ;;
*) die "$USAGE" ;;
esac
