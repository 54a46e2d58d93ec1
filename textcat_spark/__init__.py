"""Term selection and document classification on Spark."""
