"""The parquet tables of a run."""

import pyarrow as pa

_TEXT, _NUMBER, _INT, _LONG = pa.string(), pa.float64(), pa.int32(), pa.int64()
_TEXTS = pa.list_(_TEXT)

CLASSES = pa.schema({"label": _TEXT, "documents": _LONG})
COUNTS = pa.schema({"term": _TEXT, "label": _TEXT, "df": _LONG, "tf": _LONG, "tf_squares": _LONG})
TOTALS = COUNTS.remove(1)
VOCABULARY = pa.schema({"rank": _INT, "term": _TEXT, "score": _NUMBER, "label": _TEXT})
REDUCT = pa.schema({"step": _INT, "term": _TEXT, "pairs": _LONG, "core": pa.bool_()})
REJECTED = pa.schema({"source": _TEXT, "id": _TEXT, "reason": _TEXT})
RESULTS = pa.schema(
    {"method": _TEXT, "top_k": _INT, "reduced": pa.bool_(), "terms": _INT, "classifier": _TEXT, "fold": _INT}
    | dict.fromkeys(["accuracy", "macro_precision", "macro_recall", "macro_f1", "micro_f1"], _NUMBER)
    | dict.fromkeys(["fit_seconds", "predict_seconds"], _NUMBER)
)
HASHES = pa.schema({"text_hash": pa.list_(_LONG)})
DOCUMENTS = pa.schema(
    {"source": _TEXTS, "id": _TEXTS, "label": _TEXTS, "text_hash": pa.list_(_LONG), "terms": _TEXTS}
    | dict.fromkeys(["starts", "rows", "counts"], pa.binary())
)


def scores_schema(methods: list[str]) -> pa.Schema:
    return pa.schema({"term": _TEXT} | dict.fromkeys(methods, _NUMBER))
