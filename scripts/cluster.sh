#!/usr/bin/env bash
# Start or stop a Spark standalone master and two one-core workers on loopback. `start` prints the master's URL.
# CLUSTER_PORT (7077) is the master's port, and CLUSTER_DIR (build/cluster) gets the logs and work folders.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

state=${CLUSTER_DIR:-$ROOT/build/cluster}
port=${CLUSTER_PORT:-7077}
url=spark://127.0.0.1:$port

# A process id can be reused after a reboot, so the command line must name this cluster too.
running() {
    [ -f "$state/$1.pid" ] && [[ $(ps -ww -o args= -p "$(cat "$state/$1.pid")") == *"$state/cluster.conf"* ]]
}

launch() {
    local name=$1 class=$2
    shift 2
    nohup "$SPARK_HOME/bin/spark-class" "org.apache.spark.deploy.$class" \
        --host 127.0.0.1 --webui-port 0 --properties-file "$state/cluster.conf" "$@" \
        >"$state/$name.log" 2>&1 </dev/null &
    echo $! >"$state/$name.pid"
}

await() {
    for _ in $(seq 240); do
        grep -qs "$2" "$state/$1.log" && return
        kill -0 "$(cat "$state/$1.pid")" 2>/dev/null || break
        sleep 0.5
    done
    stop
    die "The $1 did not start. See $state/$1.log."
}

start() {
    if running master || running worker-1 || running worker-2; then
        die "A cluster is already running from $state. Stop it first."
    fi
    [ -x "$ROOT/.venv/bin/python" ] || die "Run scripts/setup.sh first."
    activate "$ROOT/.venv"
    SPARK_HOME=$(python -c 'import pyspark; print(pyspark.__path__[0])')
    # The workers get a Python with nothing installed, as on a real cluster.
    python -m venv --clear --without-pip "$state/python"
    unset PYTHONPATH
    export SPARK_HOME PATH="$state/python/bin:${PATH#*:}" SPARK_LOCAL_IP=127.0.0.1 SPARK_DAEMON_MEMORY=512m
    # Without retries a busy port is an error, rather than a master at another URL.
    printf '%s\n' "spark.master.rest.enabled false" "spark.port.maxRetries 0" >"$state/cluster.conf"

    rm -f "$state"/{master,worker-1,worker-2}.log
    launch master master.Master --port "$port"
    await master "elected leader"
    for name in worker-1 worker-2; do
        launch $name worker.Worker --cores 1 --memory 4g --work-dir "$state/$name" "$url"
    done
    for name in worker-1 worker-2; do await $name "Successfully registered"; done
    echo "$url"
}

stop() {
    for name in worker-1 worker-2 master; do
        if running $name; then kill "$(cat "$state/$name.pid")"; fi
        for _ in $(seq 100); do
            running $name || break
            sleep 0.2
        done
        if running $name; then kill -9 "$(cat "$state/$name.pid")"; fi
        rm -f "$state/$name.pid"
    done
}

case "$*" in
start | stop)
    mkdir -p "$state"
    state=$(cd "$state" && pwd)
    "$1"
    ;;
*) die "Usage: scripts/cluster.sh start|stop" ;;
esac
