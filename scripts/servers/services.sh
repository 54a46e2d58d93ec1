# Sourced by cluster.sh: the settings and the start of each service. Each prints its address.
# Every address is spelt out, because Hadoop's defaults listen on all interfaces.

PROCESSES="worker-1 worker-2 master nodemanager resourcemanager metastore datanode namenode minio" # as they stop
CLIENT=textcat # HDFS's superuser is hdfs
HOST=127.0.0.1

namenode=$HOST:$((port + 1))
namenode_web=$HOST:$((port + 2))
store=$HOST:$((port + 3))
metastore_port=$((port + 4))

# version_of PREFIX: what follows it in the name of one of Spark's jars.
version_of() {
    local files=("$SPARK_HOME/jars/$1"*.jar)
    basename "${files[0]#"$SPARK_HOME/jars/$1"}" .jar
}

spark_defaults() { cat >>"$conf/spark-defaults.conf"; }

# server NAME CLASS_PATH JAVA_ARGUMENTS...: a JVM on Spark's own Hadoop and Hive.
server() {
    local name=$1 more=$2
    shift 2
    launch "$name" env HADOOP_USER_NAME=hdfs HADOOP_HOME="$state" PATH="$node_path" "$java" \
        -Xmx768m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC --add-opens java.base/java.lang=ALL-UNNAMED \
        -Djava.net.preferIPv4Stack=true -Dlog4j2.configurationFile="$state/log4j2.properties" \
        -Dyarn.log.dir="$state/yarn" -cp "$conf:$SPARK_HOME/jars/*:$more" "$@"
}

# built_with LIBRARY: the version of it that Spark's Hadoop wants.
built_with() { sed -n "s/.*<$1.version>\(.*\)<.*/\1/p" "$(jar "org.apache.hadoop:hadoop-project:$(version_of hadoop-client-api-):pom")"; }

hadoop_server() {
    local name jars
    jars=$(jar "org.apache.hadoop:hadoop-client-minicluster:$(version_of hadoop-client-api-)")
    for name in bcprov bcpkix bcutil; do jars+=:$(jar "org.bouncycastle:$name-jdk18on:1.82"); done
    server "$1" "$jars" "org.apache.hadoop.$2" "${@:3}"
}

request() { curl --silent --show-error --fail --noproxy '*' --output /dev/null "$@"; }

start_spark() {
    local name url=spark://$HOST:$port
    local daemon=(env SPARK_HOME="$SPARK_HOME" PATH="$node_path" SPARK_DAEMON_MEMORY=512m "$SPARK_HOME/bin/spark-class")
    local options=(--host "$HOST" --webui-port 0 --properties-file "$conf/standalone.conf")
    # Without retries a busy port is an error, rather than a master at another URL.
    printf '%s\n' "spark.master.rest.enabled false" "spark.port.maxRetries 0" >"$conf/standalone.conf"
    launch master "${daemon[@]}" org.apache.spark.deploy.master.Master "${options[@]}" --port "$port"
    await_log master "elected leader"
    for name in worker-1 worker-2; do
        launch $name "${daemon[@]}" org.apache.spark.deploy.worker.Worker "${options[@]}" \
            --cores 1 --memory 4g --work-dir "$state/$name" "$url"
    done
    for name in worker-1 worker-2; do await_log $name "Successfully registered"; done
    echo "$url"
}

start_hdfs() {
    site core <<END
fs.defaultFS hdfs://$namenode
hadoop.tmp.dir $state/data
END
    site hdfs <<END
dfs.permissions.enabled true
dfs.replication 1
dfs.namenode.safemode.min.datanodes 1
dfs.namenode.safemode.extension 0
dfs.namenode.http-address $namenode_web
dfs.datanode.hostname $HOST
dfs.datanode.address $HOST:0
dfs.datanode.ipc.address $HOST:0
dfs.datanode.http.address $HOST:0
END
    if [ ! -d "$state/data/dfs/name" ]; then
        hadoop_server namenode hdfs.server.namenode.NameNode -format -nonInteractive
        wait $! || die "HDFS could not be formatted. See $state/namenode.log."
    fi
    hadoop_server namenode hdfs.server.namenode.NameNode
    hadoop_server datanode hdfs.server.datanode.DataNode
    await_log namenode "Leaving safe mode"
    HADOOP_USER_NAME=hdfs file_shell -mkdir -p "/user/$CLIENT" /tmp
    HADOOP_USER_NAME=hdfs file_shell -chown "$CLIENT" "/user/$CLIENT" /tmp
    echo "hdfs://$namenode/user/$CLIENT"
}

start_yarn() {
    site yarn <<END
yarn.resourcemanager.hostname $HOST
yarn.resourcemanager.address $HOST:$((port + 5))
yarn.resourcemanager.scheduler.address $HOST:$((port + 6))
yarn.resourcemanager.resource-tracker.address $HOST:$((port + 7))
yarn.resourcemanager.webapp.address $HOST:$((port + 8))
yarn.resourcemanager.admin.address $HOST:0
yarn.scheduler.capacity.root.queues default
yarn.scheduler.capacity.root.default.capacity 100
yarn.scheduler.capacity.maximum-am-resource-percent 1
yarn.scheduler.minimum-allocation-mb 128
yarn.scheduler.maximum-allocation-mb 16384
yarn.nodemanager.hostname $HOST
yarn.nodemanager.address $HOST:0
yarn.nodemanager.localizer.address $HOST:0
yarn.nodemanager.webapp.address $HOST:0
yarn.nodemanager.resource.memory-mb 32768
yarn.nodemanager.pmem-check-enabled true
yarn.nodemanager.vmem-check-enabled false
yarn.nodemanager.resource-monitor.interval-ms 1000
yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage 99
yarn.nodemanager.localizer.cache.target-size-mb 2048
yarn.nodemanager.localizer.cache.cleanup.interval-ms 30000
yarn.nodemanager.user-home-dir $state/data
yarn.nodemanager.env-whitelist JAVA_HOME,HADOOP_CONF_DIR,PATH,LANG,XDG_CACHE_HOME,SPARK_LOCAL_IP,AWS_EC2_METADATA_DISABLED
END
    # Spark is installed on the nodes, so no job uploads it. The jobs are short, and their JVMs share one machine.
    spark_defaults <<END
spark.yarn.jars local:$SPARK_HOME/jars/*
spark.ui.enabled false
spark.driver.defaultJavaOptions -XX:TieredStopAtLevel=1
spark.executor.defaultJavaOptions -XX:TieredStopAtLevel=1
spark.yarn.am.extraJavaOptions -XX:TieredStopAtLevel=1
END
    JAVA_HOME=$("$java" -XshowSettings:properties -version 2>&1 | sed -n 's/ *java.home = //p')
    export JAVA_HOME
    hadoop_server resourcemanager yarn.server.resourcemanager.ResourceManager
    hadoop_server nodemanager yarn.server.nodemanager.NodeManager
    await_log resourcemanager "Added node"
    echo "yarn, with its pages at http://$HOST:$((port + 8))"
}

start_s3() {
    local hadoop key=dummy-key secret=dummy-secret
    hadoop=$(version_of hadoop-client-api-)
    for_clients "org.apache.hadoop:hadoop-aws:$hadoop"
    case $hadoop in
    3.3.*) for_clients "com.amazonaws:aws-java-sdk-bundle:$(built_with aws-java-sdk)" ;;
    *) for_clients "software.amazon.awssdk:bundle:$(built_with aws-java-sdk-v2)" \
        "software.amazon.s3.analyticsaccelerator:analyticsaccelerator-s3:$(built_with amazon-s3-analyticsaccelerator-s3)" ;;
    esac
    # With all of these given, the client looks for no region and no credentials elsewhere.
    site core <<END
fs.s3a.endpoint http://$store
fs.s3a.endpoint.region us-east-1
fs.s3a.path.style.access true
fs.s3a.connection.ssl.enabled false
fs.s3a.aws.credentials.provider org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider
fs.s3a.access.key $key
fs.s3a.secret.key $secret
END
    [ -x "$downloads/minio/bin/minio" ] || from_conda_forge "$downloads/minio" minio-server ||
        die "The S3 store is conda-forge's minio-server, which needs micromamba, mamba or conda."
    launch minio env MINIO_ROOT_USER=$key MINIO_ROOT_PASSWORD=$secret \
        MINIO_UPDATE=off MINIO_CALLHOME_ENABLE=off MINIO_BROWSER=off MINIO_SCANNER_SPEED=slowest \
        "$downloads/minio/bin/minio" server --address "$store" --certs-dir "$state/data/certs" "$state/data/s3"
    await_log minio "^API: "
    local signed=(--aws-sigv4 aws:amz:us-east-1:s3 --user "$key:$secret" "http://$store/$CLIENT")
    request --head "${signed[@]}" 2>/dev/null || await minio request -X PUT "${signed[@]}"
    echo "s3a://$CLIENT"
}

warehouse() {
    if running namenode; then echo "hdfs://$namenode/user/$CLIENT/$1"; else echo "file://$state/data/$1"; fi
}

start_hive() {
    site hive <<END
hive.metastore.uris thrift://$HOST:$metastore_port
hive.metastore.warehouse.dir $(warehouse warehouse)
hive.metastore.schema.verification false
datanucleus.schema.autoCreateAll true
javax.jdo.option.ConnectionURL jdbc:derby:$state/data/metastore;create=true
END
    server metastore "$state/jars/*" "$ROOT/scripts/servers/Metastore.java" $metastore_port
    await_log metastore "is listening"
    echo "thrift://$HOST:$metastore_port"
}

# Iceberg and Delta are libraries, each built for one Scala and one minor version of Spark.
spark_build() { version_of spark-core_ | sed -E 's/(.*)-([0-9]+\.[0-9]+).*/\2_\1/'; }

extend_sql() {
    extensions=${extensions:+$extensions,}$1
    spark_defaults <<<"spark.sql.extensions $extensions" # the last line counts
}

start_iceberg() {
    for_clients "org.apache.iceberg:iceberg-spark-runtime-$(spark_build):1.12.0"
    extend_sql org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions
    spark_defaults <<END
spark.sql.catalog.iceberg org.apache.iceberg.spark.SparkCatalog
spark.sql.catalog.iceberg.type hadoop
spark.sql.catalog.iceberg.warehouse $(warehouse iceberg)
END
    echo "the catalog iceberg, in $(warehouse iceberg)"
}

start_delta() {
    case $(spark_build) in
    3.5_2.12) for_clients io.delta:delta-{spark_2.12,storage}:3.3.2 ;;
    *) for_clients io.delta:delta-{"spark_$(spark_build)",storage,kernel-api,kernel-defaults,kernel-unitycatalog}:4.4.1 ;;
    esac
    extend_sql io.delta.sql.DeltaSparkSessionExtension
    spark_defaults <<<"spark.sql.catalog.spark_catalog org.apache.spark.sql.delta.catalog.DeltaCatalog"
    echo "Delta tables, in the default catalog"
}
