"""OpenCL kernels, installed as package data of `trader.cl`."""
