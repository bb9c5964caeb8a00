"""Neither netCDF4 nor h5py is thread-safe, and they may share one HDF5: call both under this."""

import threading

LIBRARY_LOCK = threading.RLock()
