"""Java's classes for Python, in a task as on the driver.

Only a JVM has the cluster's file systems and their credentials, and Spark gives a task no way to call its executor's.
So a task that needs one first starts there what the driver has anyway: a Py4J gateway, on loopback, behind a secret.
Catalyst's expressions for calling Java do that, which spares the cluster a jar of ours. They are not public API.
"""

import functools
import secrets
from typing import Any

from py4j.java_gateway import GatewayParameters, JavaClass, JavaGateway
from pyspark import RDD, SparkContext, TaskContext
from pyspark import __version__ as spark_version

from textcat_spark.core.parts import Parts
from textcat_spark.engine import internals
from textcat_spark.engine.rdd import SparkParts, rdd_of
from textcat_spark.engine.session import session

_PORT, _SECRET = "textcat.gateway.port", "textcat.gateway.secret"
_CATALYST = "org.apache.spark.sql.catalyst"
_WRAPPER = "org.apache.spark.util.SerializableConfiguration"
_STRING, _OBJECT = "java.lang.String", "java.lang.Object"


def gateway() -> JavaGateway:
    if (task := TaskContext.get()) is None:
        session()
        return SparkContext._gateway
    if not (port := task.getLocalProperty(_PORT)):
        raise RuntimeError("This task has no gateway to its JVM. Make its items with `with_gateway`.")
    return _connected(int(port), task.getLocalProperty(_SECRET))


@functools.cache
def _connected(port: int, secret: str) -> JavaGateway:
    return JavaGateway(gateway_parameters=GatewayParameters(port=port, auth_token=secret, auto_convert=True))


def java(name: str) -> Any:
    """A class, without the round trip that Py4J makes for each part of its name."""
    return JavaClass(name, gateway()._gateway_client)


def hadoop_configuration() -> Any:
    """The session's, wherever this runs."""
    return gateway().entry_point if TaskContext.get() else internals.hadoop_configuration(session())


def with_gateway[T](parts: Parts[T]) -> Parts[T]:
    """The same items. Every step of their tasks, earlier or later, may call Java.

    This ends a chain of Python steps, so use it on a source or just before an action.
    """
    rdd, settings = rdd_of(parts), hadoop_configuration().getPropsWithPrefix("").hashCode()
    paired = _opener(rdd.context, settings).cartesian(rdd._jrdd)
    return SparkParts(RDD(paired.values(), rdd.context, rdd._jrdd_deserializer))


@functools.lru_cache(maxsize=8)
def _opener(context: SparkContext, settings: int) -> Any:
    """A Java RDD of one item. Computing it tells the task its executor's gateway for these Hadoop settings."""
    secret, kept_as = secrets.token_hex(32), f"{_PORT}.{secrets.token_hex(8)}"
    shared = context._jsc.broadcast(java(_WRAPPER)(hadoop_configuration()))
    wrapper = _call(_value(shared, "org.apache.spark.broadcast.Broadcast"), "value", _WRAPPER)
    configuration = _call(wrapper, "value", _OBJECT)

    kind = "py4j.GatewayServer$GatewayServerBuilder"
    builder = _new(kind)
    for setter, argument in (
        ("entryPoint", configuration),
        ("javaPort", _value(0, "int")),
        ("authToken", _value(secret)),
        ("callbackClient", _idle_callback_client()),
    ):
        builder = _call(builder, setter, kind, argument)
    start = java("org.apache.spark.api.python.PythonUtils").toScalaMap({"start": _value(True, "boolean")})
    server = _expression("objects.InitializeJavaBean", _call(builder, "build", "py4j.GatewayServer"), start)
    new_port = _static("java.lang.Integer", "toString", _STRING, _call(server, "getListeningPort", "int"))

    port = _static("java.lang.System", "getProperty", _STRING, _value(kept_as))
    task = _static("org.apache.spark.TaskContext", "get", "org.apache.spark.TaskContext")
    properties = _call(task, "getLocalProperties", "java.util.Properties")  # which Spark sends to the Python worker
    steps = _seq(
        _static(
            "java.lang.System", "setProperty", _STRING, _value(kept_as), _expression("Coalesce", _seq(port, new_port))
        ),
        _call(properties, "setProperty", _OBJECT, _value(_PORT), port),
        _call(properties, "setProperty", _OBJECT, _value(_SECRET), _value(secret)),
    )
    rows = context._jsc.parallelize([java(f"{_CATALYST}.InternalRow").empty()], 1)
    opened = rows.rdd().map(java(f"{_CATALYST}.encoders.ExpressionEncoder$Deserializer")(steps), rows.classTag())
    return opened.toJavaRDD().glom()  # which is not lazy, so it is done before Python starts


def _idle_callback_client() -> Any:
    """Nothing calls back, and the default client's cleaning thread would keep spark-submit's JVM from ending."""
    address = _static("java.net.InetAddress", "getLoopbackAddress", "java.net.InetAddress")
    unit = "java.util.concurrent.TimeUnit"
    never = _value(0, "int"), _static(unit, "valueOf", unit, _value("SECONDS"))
    return _new("py4j.CallbackClient", _value(0, "int"), address, *never)


def _expression(name: str, *arguments: Any) -> Any:
    return java(f"{_CATALYST}.expressions.{name}")(*arguments)


def _seq(*items: Any) -> Any:
    return java("org.apache.spark.api.python.PythonUtils").toSeq(list(items))


def _nothing() -> Any:
    return java("scala.Option").empty()


def _class(name: str) -> Any:
    return java(name)._java_lang_class


def _type(name: str) -> Any:
    if name in ("int", "boolean"):
        return java("org.apache.spark.sql.types.DataType").fromDDL(name)
    return java("org.apache.spark.sql.types.ObjectType")(_class(name))


def _value(value: Any, kind: str = _STRING) -> Any:
    return _expression("Literal", value, _type(kind))


def _new(kind: str, *arguments: Any) -> Any:
    return _expression("objects.NewInstance", _class(kind), _seq(*arguments), _seq(), False, _type(kind), _nothing())


def _call(target: Any, method: str, returns: str, *arguments: Any) -> Any:
    return _expression("objects.Invoke", target, method, _type(returns), _seq(*arguments), _seq(), True, True, False)


def _static(owner: str, method: str, returns: str, *arguments: Any) -> Any:
    flags = [True, True, False, *([] if spark_version.startswith("3.") else [_nothing()])]
    return _expression("objects.StaticInvoke", _class(owner), _type(returns), method, _seq(*arguments), _seq(), *flags)
