"""What if the AMDGPU filter also kept everything in constant memory?"""

from internalize import Context, Symbol, get_policy


def constant_tables(symbol: Symbol, context: Context) -> str | None:
    if symbol.kind == "variable" and symbol.address_space == 4:
        return "it is in constant memory"
    return None


POLICY = get_policy("amdgpu-lto").derive("amdgpu-tables", "amdgpu-lto, keeping constant memory", "constant-tables")
