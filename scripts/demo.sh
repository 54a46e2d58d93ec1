#!/usr/bin/env bash
# Set up, then train on the bundled sample into runs/sample. Arguments go to `textcat-spark train`.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

"$ROOT/scripts/setup.sh"
activate "$ROOT/.venv"
cd "$ROOT"
exec textcat-spark train sample/news.tsv --output runs/sample --overwrite "$@"
