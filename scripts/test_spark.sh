#!/usr/bin/env bash
# Run the tests on another Spark, in an environment of its own. PYTHON chooses the interpreter when that is first made.
# Usage: scripts/test_spark.sh 3.5|4.1 [PYTEST ARGUMENTS]
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

environment=$ROOT/build/venv-spark${1:+${1/./}}
case ${1:-} in
3.5)
    PREFERRED_PYTHON=3.13         # its cloudpickle overflows the stack on 3.14
    ensure_java "$environment" 17 # its Arrow cannot allocate memory on Java 21
    ;;
4.1) ensure_java "$environment" 21 ;; # its Hadoop and its Arrow fail on Java 25
*) die "Usage: scripts/test_spark.sh 3.5|4.1 [PYTEST ARGUMENTS]" ;;
esac
install_into "$environment" --editable "${ROOT}[dev]" "pyspark==$1.*"
activate "$environment"
cd "$ROOT"
exec python -m pytest "${@:2}"
