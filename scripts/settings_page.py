"""Write docs/settings.md from the settings classes: python -m scripts.settings_page"""

from pathlib import Path

from textcat_spark.cli.arguments import describe, groups
from textcat_spark.settings import COMMAND_SETTINGS, flag

PAGE = Path(__file__).parent.parent / "docs" / "settings.md"
INTRODUCTION = """\
# Settings

A setting has one name: `--top-k` as a flag, `top_k` or `top-k` in TOML, `top_k=` in Python, and `topK` on a
`pyspark.ml` stage. A switch such as `--stem` is turned off by `--no-stem`. A value that you give is used as given.

`--config FILE` reads a local TOML file, and flags win over it. A top-level key serves every command that has
it, a table serves its own command, and an unknown key is an error. Paths start from the working folder.

```toml
stem = true          # count, train and compare

[train]
min_macro_f1 = 0.8
```

Under `spark-submit`, the submitted master, memory and Spark settings win.

| exit status | meaning |
| --- | --- |
| 0 | Done |
| 2 | The input or the settings are at fault: one message, and nothing has changed |
| 3 | A gate failed; the run and its report are kept |
| 1 | Anything else; the traceback ends with the path of Spark's log |
"""


def page() -> str:
    sections: dict[str, tuple[dict, list[str]]] = {}
    for command, settings in COMMAND_SETTINGS.items():
        for title, fields in groups(settings).items():
            sections.setdefault(title, (fields, []))[1].append(f"`{command}`")
    lines = [INTRODUCTION]
    for title, (fields, commands) in sections.items():
        lines += [f"## {title}\n", f"For {', '.join(commands)}.\n", "| flag | meaning |", "| --- | --- |"]
        lines += [*(f"| `{flag(name)}` | {describe(field)} |" for name, field in fields.items()), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
