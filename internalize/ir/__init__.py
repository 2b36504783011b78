"""LLVM IR to and from the module model. Only `llvm.py` imports llvmlite."""
