"""From a launch's instruction counters to operations, by kind."""

from __future__ import annotations

from sstclim.profiler.counters.dispatch import AMD, NVIDIA, Dispatch

FLOATS = ("float16", "float32", "float64")
INTEGER = "integer"
WAVEFRONT = 64

# Counted once for each wavefront or warp, of whatever kind.
INSTRUCTIONS = {AMD: "SQ_INSTS_VALU", NVIDIA: "smsp__inst_executed.sum"}

Weights = dict[str, int]  # operations for each count


def _amd(bits: int) -> Weights:
    each = {"ADD": 1, "MUL": 1, "TRANS": 1, "FMA": 2}
    return {f"SQ_INSTS_VALU_{name}_F{bits}": WAVEFRONT * count for name, count in each.items()}


def _nvidia(letter: str, packed: int = 1) -> Weights:
    each = {"add": 1, "mul": 1, "fma": 2}
    return {
        f"smsp__sass_thread_inst_executed_op_{letter}{name}_pred_on.sum": packed * count
        for name, count in each.items()
    }


# A kind is known only if all of these were counted.
BY_KIND: dict[str, dict[str, Weights]] = {
    AMD: {
        "float16": _amd(16),
        "float32": _amd(32),
        "float64": _amd(64),
        INTEGER: {"SQ_INSTS_VALU_INT32": WAVEFRONT, "SQ_INSTS_VALU_INT64": WAVEFRONT},
    },
    NVIDIA: {
        "float16": _nvidia("h", packed=2),
        "float32": _nvidia("f"),
        "float64": _nvidia("d"),
        INTEGER: {"smsp__sass_thread_inst_executed_op_integer_pred_on.sum": 1},
    },
}

# The matrix units, which not every device has.
MATRIX: dict[str, dict[str, Weights]] = {
    AMD: {
        "float16": {"SQ_INSTS_VALU_MFMA_MOPS_F16": 512, "SQ_INSTS_VALU_MFMA_MOPS_BF16": 512},
        "float32": {"SQ_INSTS_VALU_MFMA_MOPS_F32": 512},
        "float64": {"SQ_INSTS_VALU_MFMA_MOPS_F64": 512},
    },
    NVIDIA: {
        "float16": {
            "sm__ops_path_tensor_src_fp16.sum": 1,
            "sm__ops_path_tensor_src_bf16_dst_fp32.sum": 1,
        },
        "float32": {"sm__ops_path_tensor_src_tf32_dst_fp32.sum": 1},
        "float64": {"sm__ops_path_tensor_src_fp64.sum": 1},
    },
}


def counter_names(vendor: str) -> list[str]:
    tables = (*BY_KIND[vendor].values(), *MATRIX[vendor].values())
    return [INSTRUCTIONS[vendor], *(name for weights in tables for name in weights)]


def instructions(dispatch: Dispatch) -> float | None:
    return dispatch.counters.get(INSTRUCTIONS[dispatch.vendor])


def by_kind(dispatch: Dispatch) -> dict[str, float]:
    """The kinds that were counted. An integer instruction is one operation in each lane."""
    counters, found = dispatch.counters, {}
    for kind, weights in BY_KIND[dispatch.vendor].items():
        if weights.keys() <= counters.keys():
            terms = {**weights, **MATRIX[dispatch.vendor].get(kind, {})}
            found[kind] = sum(weight * counters.get(name, 0) for name, weight in terms.items())
    return found


def unseen(dispatch: Dispatch) -> list[str]:
    """What `floating` leaves out, since its counters are absent."""
    counted, matrix = by_kind(dispatch).keys() - {INTEGER}, MATRIX[dispatch.vendor]
    if not counted:
        return []
    return [
        kind if kind not in counted else f"{kind} on matrix units"
        for kind in FLOATS
        if kind not in counted or not matrix[kind].keys() <= dispatch.counters.keys()
    ]


def floating(dispatch: Dispatch) -> float | None:
    counted = [count for kind, count in by_kind(dispatch).items() if kind != INTEGER]
    return sum(counted) if counted else None
