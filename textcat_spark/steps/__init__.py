"""The steps that the commands and the `pyspark.ml` stages are made of."""
