#!/usr/bin/env bash
# Run the tests on another Spark, in an environment of its own. PYTHON chooses the interpreter when that is first made.
# Usage: scripts/test_spark.sh 3.5|4.1 [PYTEST ARGUMENTS]
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

[[ ${1:-} == [0-9].[0-9] ]] || die "Usage: scripts/test_spark.sh 3.5|4.1 [PYTEST ARGUMENTS]"
environment=$ROOT/build/venv-spark${1/./}
packages=("pyspark==$1.*")
if [ "$1" = 3.5 ]; then
    ensure_java "$environment" 20 # Spark 3.5's Arrow cannot allocate memory on Java 21
    # Clusters that lag have old libraries too, so these are the oldest that we support.
    packages+=("numpy==1.26.*" "pyarrow==18.*" "pandas==2.2.*")
else
    ensure_java "$environment"
fi
install_into "$environment" --editable "${ROOT}[dev]" "${packages[@]}"
activate "$environment"
cd "$ROOT"
exec python -m pytest "${@:2}"
