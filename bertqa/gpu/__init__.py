"""All that imports pycuda or calls ctypes."""
