"""Networks on an OpenCL device. Knows nothing of trading."""
