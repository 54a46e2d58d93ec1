"""Files with many records as text or cells: delimited text, JSON, fastText and Excel."""
