"""Spark: its session, its partitions and its file systems. Nothing else touches the JVM."""
