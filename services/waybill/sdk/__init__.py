"""The Python API: a thin face over the operations, as the command line is. Its names are exported by `waybill`."""
