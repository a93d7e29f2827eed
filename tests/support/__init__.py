"""What the tests and benchmarks share: real Kafka, the built program and waiting."""

from support.cluster import Cluster, Record, unique
from support.host import Host, datastream
from support.layout import Spec
from support.program import BUILD, FIXTURES, ROOT, WEIR, weir
from support.waiting import wait_until

__all__ = [
    "BUILD",
    "FIXTURES",
    "ROOT",
    "WEIR",
    "Cluster",
    "Host",
    "Record",
    "Spec",
    "datastream",
    "unique",
    "wait_until",
    "weir",
]
