"""Reads weir's records with Confluent's client, and writes the same values with it.

vectors_test.go runs this. To make vectors.json anew:

    python3 -m venv /tmp/confluent
    /tmp/confluent/bin/pip install 'confluent-kafka[avro,json,protobuf]' grpcio-tools
    go test ./serde -run Confluent -python /tmp/confluent/bin/python
"""

import base64
import datetime as dt
import decimal
import importlib
import importlib.metadata
import json
import pathlib
import subprocess
import sys
import tempfile
import uuid

from confluent_kafka import schema_registry as sr
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

HERE = pathlib.Path(__file__).parent
STRATEGIES = {
    "topic": sr.topic_subject_name_strategy,
    "record": sr.record_subject_name_strategy,
    "both": sr.topic_record_subject_name_strategy,
}

weirs, own = (sr.SchemaRegistryClient({"url": url}) for url in sys.argv[1:])


def conf(strategy):
    return {"subject.name.strategy": STRATEGIES[strategy]}


def schema(file, kind, *references):
    return sr.Schema((HERE / "shop" / file).read_text(), kind, list(references))


def reference(name, subject, target):
    own.register_schema(subject, target)
    return sr.SchemaReference(name, subject, own.lookup_schema(subject, target).version)


def generated_orders():
    with tempfile.TemporaryDirectory() as out:
        files = [f"shop/{path.name}" for path in (HERE / "shop").glob("*.proto")]
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", "-I.", f"--python_out={out}", *files], cwd=HERE, check=True)
        sys.path.insert(0, out)
        return importlib.import_module("shop.order_pb2")


def avro(its_schema, value, strategy="topic"):
    return value, AvroSerializer(own, its_schema, conf=conf(strategy)), AvroDeserializer(weirs, conf=conf(strategy))


def protobuf(value, strategy="topic"):
    return value, ProtobufSerializer(type(value), own, conf(strategy)), ProtobufDeserializer(type(value), conf(strategy), weirs)


def samples():
    """Returns a value, its writer and its reader, by topic."""
    at = dt.datetime(1969, 7, 20, 20, 17, 40, 123456, dt.timezone.utc)
    tea = {"name": "grüner Tee", "price": {"cents": 2**53 + 1}}
    payment = {
        "amount": decimal.Decimal("-1234567890123456.78"), "fee": decimal.Decimal("0.128"),
        "id": uuid.UUID("123e4567-e89b-12d3-a456-426614174000"), "day": at.date(),
        "opens": dt.time(9, 0, 0, 1000), "closes": dt.time(17, 0, 0, 1),
        "sent": at.replace(microsecond=123000), "settled": at, "local": at.replace(tzinfo=None),
    }
    pb = generated_orders()
    order = pb.Order(id=2**53 + 1, labels={"gift": "yes"}, placed=at,
                     lines=[{"product": {"sku": "tea", "price": {"currency": "€", "cents": -250}}, "count": 2}])
    in_avro = schema("product.avsc", "AVRO", reference("shop.Price", "price-avro", schema("price.avsc", "AVRO")))
    in_json = schema("product.json", "JSON", reference("price.json", "price-json", schema("price.json", "JSON")))

    found = {
        "avro-string": avro('"string"', "key"),
        "avro-bytes": avro('"bytes"', b"\x00\xff"),
        "avro-logical": avro(schema("payment.avsc", "AVRO"), payment),
        "protobuf-second": protobuf(pb.Refund(order_id=-7)),
        "protobuf-nested": protobuf(pb.Order.Line(count=2)),
    }
    for name in STRATEGIES:
        found[f"avro-{name}"] = avro(in_avro, tea, name)
        found[f"json-{name}"] = tea, JSONSerializer(in_json, own, conf=conf(name)), JSONDeserializer(None, None, weirs, conf(name))
        found[f"protobuf-{name}"] = protobuf(order, name)
    return found


def main():
    theirs, records = json.load(sys.stdin), {}
    for topic, (value, write, read) in sorted(samples().items()):
        context = SerializationContext(topic, MessageField.VALUE)
        got = read(base64.b64decode(theirs.pop(topic)), context)
        if got != value:
            sys.exit(f"{topic}: weir's record holds {got!r}, not {value!r}")
        records[topic] = base64.b64encode(write(value, context)).decode()
    if theirs:
        sys.exit(f"no twin for {sorted(theirs)}")
    json.dump({"client": "confluent-kafka " + importlib.metadata.version("confluent-kafka"), "confluent": {"records": records}}, sys.stdout)


main()
