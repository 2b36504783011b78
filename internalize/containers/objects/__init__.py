"""What compilers and linkers write: ELF, COFF, bitcode, SPIR-V and archives."""
