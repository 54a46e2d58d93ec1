# An image for Spark on Kubernetes. It has not been built or run: see docs/cluster.md.
ARG SPARK_IMAGE=apache/spark:4.3.0

# Spark's own image has an older Python, so the environment is packed with an interpreter.
FROM condaforge/miniforge3 AS packed
WORKDIR /source
COPY .python-version pyproject.toml README.md ./
RUN conda create --yes --prefix /python "python=$(cat .python-version)"
ENV PYTHON=/python/bin/python
COPY scripts scripts
COPY textcat_spark textcat_spark
RUN scripts/setup.sh && scripts/pack.sh --with-python /env.tar.gz && mkdir /env && tar -xzf /env.tar.gz -C /env

FROM ${SPARK_IMAGE}
COPY --from=packed /env /opt/textcat/env
COPY jobs /opt/textcat/jobs
ENV PYSPARK_PYTHON=/opt/textcat/env/bin/python PYSPARK_DRIVER_PYTHON=/opt/textcat/env/bin/python LC_ALL=C.UTF-8
