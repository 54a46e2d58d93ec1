"""Spark: its session, its partitions and MLlib. Only `internals` goes beyond its public API."""
