#!/usr/bin/env bash
# Pack this package and its dependencies for spark-submit's --archives, at the versions that .venv has.
# Usage: scripts/pack.sh [--with-python] [ARCHIVE]
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

with_python=false
if [ "${1:-}" = --with-python ]; then
    with_python=true
    shift
fi
archive=${1:-$ROOT/dist/textcat-env.tar.gz}
[[ $# -le 1 && $archive == *.tar.gz ]] || die "Usage: scripts/pack.sh [--with-python] [ARCHIVE.tar.gz]"
python=$VENV/bin/python
[ -x "$python" ] || die "Run scripts/setup.sh first."
version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/env/bin" "$work/source" "$(dirname "$archive")"

needs="python$version on their PATH"
if $with_python; then
    from_conda_forge "$work/env/python" "python=$version" || die "--with-python needs micromamba, mamba or conda."
    needs="no Python"
fi

# pyspark is left out: Spark gives every Python process its own, which must match the cluster's jars.
"$python" - "$ROOT/pyproject.toml" >"$work/requirements.txt" <<'PYTHON'
import sys, tomllib

with open(sys.argv[1], "rb") as file:
    print(*(line for line in tomllib.load(file)["project"]["dependencies"] if not line.startswith("pyspark")), sep="\n")
PYTHON
# The driver and the executors exchange pickled arrays, so their versions must agree.
"$python" -m pip list --format=freeze --exclude-editable >"$work/versions.txt"
quietly "$python" -m pip install --target "$work/env/packages" --no-compile -r "$work/requirements.txt" -c "$work/versions.txt"
# From a copy, because setuptools would also pack whatever an earlier build left in build/.
cp -R "$ROOT"/{pyproject.toml,README.md,textcat_spark} "$work/source"
quietly "$python" -m pip install --target "$work/env/packages" --no-deps "$work/source"
# Every node unpacks the archive, and these libraries' own tests and headers are half of its files.
find "$work/env/packages"/{numba,pandas,pyarrow,scipy} -name tests -type d -prune -exec rm -rf {} +
rm -rf "$work/env/packages/pyarrow/include"
# Nodes cannot write bytecode there. A file that does not compile, or warns, is one that is never imported.
"$python" -W ignore -m compileall -qq "$work/env/packages" || true
# PYTHONPATH alone would skip the .pth file by which setuptools gives Spark 3.5 its distutils.
echo 'import os, site; site.addsitedir(os.path.dirname(__file__))' >"$work/env/packages/sitecustomize.py"

# A virtual environment's bin/python is a link to this machine's interpreter, and dead on any other.
cat >"$work/env/bin/python" <<LAUNCHER
#!/bin/sh
here=\$(cd "\$(dirname "\$0")/.." && pwd)
export PYTHONPATH="\${PYTHONPATH:+\$PYTHONPATH:}\$here/packages" PYTHONNOUSERSITE=1
for python in "\$here/python/bin/python$version" "\${TEXTCAT_PYTHON:-}" python$version python3; do
    if "\$python" -S -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$version")' 2>/dev/null; then
        exec "\$python" "\$@"
    fi
done
echo "textcat-spark: this node has no Python $version. Install it, set TEXTCAT_PYTHON, or pack --with-python." >&2
exit 127
LAUNCHER
chmod +x "$work/env/bin/python"

tar -C "$work/env" -cf - . | gzip -1 >"$work/packed"
mv "$work/packed" "$archive"
echo "Wrote $archive. Nodes need $(uname -sm) and $needs."
