"""Lets the ClickHouse in this process be a replica, for tests.

The package has all of ClickHouse's replication, but skips three steps of a server's start: it
announces no address from which other replicas would fetch parts, never allows replicated DDL, and
makes no threads for a new replica's tables. This makes up for them in memory, for a single replica.

The places are those of chdb-core 26.7.3 on x86-64 Linux, counted from PyInit__chdb. To find them
in another release, follow the strings "required for replication", "Replicated DDL queries are
disabled", "CreateTablesThreadPool" and "DropTablesThreadPool".
"""

import ctypes
import mmap
import sys

import chdb

NOTHING, RETURN_TRUE = "9090", "b001c3"
CHANGES = [
    (0x4FC20E6, "7454", NOTHING),  # the host is not set
    (0x4FC20F3, "7447", NOTHING),  # the port is not set
    (0x50CE880, "0fb687", RETURN_TRUE),  # is replicated DDL allowed?
    (-0xB6AC0, "4157415653", "e9bb010000"),  # the threads that create tables are those that drop them
]

base = ctypes.cast(ctypes.CDLL(chdb._chdb.__file__).PyInit__chdb, ctypes.c_void_p).value
for offset, old, new in CHANGES:
    address, old, new = base + offset, bytes.fromhex(old), bytes.fromhex(new)
    if ctypes.string_at(address, len(old)) != old:
        sys.exit(f"clickhouse: this is not the build that {__file__} is for")
    page = ctypes.c_void_p(address - address % mmap.PAGESIZE)
    ctypes.CDLL(None).mprotect(page, mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    ctypes.memmove(address, new, len(new))
