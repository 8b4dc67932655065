"""Reads one invoice of each format with Confluent's deserializers, and writes it back with their serializers.

The decoded values are saved to seen.json.
"""
import json
import sys
from pathlib import Path

import grpc_tools
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.json_format import MessageToDict
from grpc_tools import protoc

brokers, url, prefix = sys.argv[1:]
well_known_protos = Path(grpc_tools.__file__).parent / "_proto"
assert protoc.main(["protoc", "-I.", f"-I{well_known_protos}", "--python_out=.", "invoice.proto"]) == 0
sys.path.insert(0, ".")
from invoice_pb2 import Invoice

registry = SchemaRegistryClient({"url": url})
producer = Producer({"bootstrap.servers": brokers})


def round_trip(name, deserializer, serializer):
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": prefix + "python"})
    consumer.assign([TopicPartition(prefix + name, partition, 0) for partition in (0, 1)])
    record = consumer.poll(30)
    consumer.close()
    value = deserializer(record.value(), SerializationContext(record.topic(), MessageField.VALUE))
    reply_topic = f"{prefix}{name}-back"
    producer.produce(reply_topic, serializer(value, SerializationContext(reply_topic, MessageField.VALUE)))
    assert producer.flush(30) == 0
    return value


avro = round_trip("avro", AvroDeserializer(registry), AvroSerializer(registry, Path("invoice.avsc").read_text()))
message = round_trip("protobuf", ProtobufDeserializer(Invoice), ProtobufSerializer(Invoice, registry, {"skip.known.types": True}))
decoded = {"avro": {**avro, "cents": str(avro["cents"]), "seal": avro["seal"].hex()}, "protobuf": MessageToDict(message)}
Path("seen.json").write_text(json.dumps(decoded, default=str))
