"""Vectors and compilation: the only code that knows the internals of Numba and LLVM."""
