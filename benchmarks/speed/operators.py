"""A production operator, from a checkout of hicann/ops-transformer that OPS_TRANSFORMER names."""

import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.commands import row_to_pipeline
from benchmarks.speed.measuring import Cost, Row, ours

_MOST_MEGABYTES = 2000
# FlashAttentionScore as `corpus/llm-step` has it: causal, with 16 heads of 128 and 8 for keys and values.
_INPUTS = {
    "query": "bfloat16:4096x1x2048",
    "key": "bfloat16:4096x1x1024",
    "value": "bfloat16:4096x1x1024",
    "atten_mask": "bool:2048x2048",
}
_ATTRIBUTES = {
    "scale_value": 0.088388,
    "keep_prob": 1.0,
    "pre_tockens": 65536,
    "next_tockens": 0,
    "head_num": 16,
    "input_layout": "SBH",
    "inner_precise": 0,
    "sparse_mode": 2,
    "pse_type": 1,
    "seed": 0,
    "offset": 0,
    "out_dtype": 0,
    "softmax_out_layout": "",
}


def rows(_: Path) -> Iterator[Row]:
    operator = Path(os.environ.get("OPS_TRANSFORMER", "")) / "attention" / "flash_attention_score"
    if not operator.is_dir():
        raise SystemExit("set OPS_TRANSFORMER to a checkout of hicann/ops-transformer")
    options = ["--chip=910b4", "--no-data"]
    options += (f"--input={name}={tensor}" for name, tensor in _INPUTS.items())
    options += (f"--attr={name}={value}" for name, value in _ATTRIBUTES.items())
    costs: list[Cost] = []

    def attention(_: int) -> float:
        costs.append(ours("run", operator, *options))
        return costs[-1].seconds

    yield row_to_pipeline("FlashAttentionScore, `--no-data`, with its plan", attention, 40)
    megabytes = min(costs).megabytes
    yield Row("Its memory, to 2 GB", f"{megabytes:.0f} MB", megabytes / _MOST_MEGABYTES, 1)
    yield row_to_pipeline("Listing its inputs", lambda _: ours("run", operator, status=2).seconds, 3)
