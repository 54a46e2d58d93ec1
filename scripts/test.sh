#!/usr/bin/env bash
# Set up, then run the tests. Arguments go to pytest.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

"$ROOT/scripts/setup.sh" dev
activate "$ROOT/.venv"
cd "$ROOT"
exec python -m pytest "$@"
