"""Spark: its session, its partitions and MLlib. Only `internals` and `gateway` go beyond its public API."""
