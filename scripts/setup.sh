#!/usr/bin/env bash
# Make .venv with this package in it, and see that there is a Java. `setup.sh dev` adds the test tools.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

case "$*" in
"") package=$ROOT ;;
dev) package="${ROOT}[dev]" ;;
*) die "Usage: scripts/setup.sh [dev]" ;;
esac

ensure_java "$ROOT/.venv" # first, so that a missing Java is reported before the long download
install_into "$ROOT/.venv" --editable "$package"
