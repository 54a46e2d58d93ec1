#!/usr/bin/env bash
# Run the tests on Spark 3.5, in an environment of its own. Arguments go to pytest.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

environment=$ROOT/build/venv-spark35
ensure_java "$environment" 20 # Spark 3.5's Arrow cannot allocate memory on Java 21
# Clusters that lag have old libraries too, so these are the oldest that we support.
# Spark 3.5 imports distutils, which from Python 3.12 only setuptools has.
install_into "$environment" --editable "${ROOT}[dev]" "pyspark==3.5.*" "numpy==1.26.*" "pyarrow==18.*" "pandas==2.2.*" setuptools
activate "$environment"
cd "$ROOT"
exec python -m pytest "$@"
