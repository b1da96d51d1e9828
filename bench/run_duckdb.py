"""usage: run_duckdb.py DATABASE SCRIPT. Runs SQL with the same libduckdb that Mergeline loads."""

import ctypes
import os
import sys

library = ctypes.CDLL(os.environ["MERGELINE_DUCKDB_LIB"])
database, connection = ctypes.c_void_p(), ctypes.c_void_p()
with open(sys.argv[2], "rb") as script:
    failed = (
        library.duckdb_open(sys.argv[1].encode(), ctypes.byref(database))
        or library.duckdb_connect(database, ctypes.byref(connection))
        or library.duckdb_query(connection, script.read(), None)
    )
library.duckdb_disconnect(ctypes.byref(connection))
library.duckdb_close(ctypes.byref(database))
sys.exit(failed)
