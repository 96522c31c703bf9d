"""Runs the vendor's compiler up to its last open stage, HIVM, in which every buffer has its address."""

import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message, verbatim
from aicprof.profiler.triton.arguments import BoundLaunch
from aicprof.profiler.triton.loading import in_use
from aicprof.profiler.triton.toolchain import compiler_folder, triton

# The options of a launch, and the flags that Triton's own driver makes of them.
_FLAGS = {
    "multibuffer": "enable-auto-multi-buffer",
    "enable_auto_bind_sub_block": "enable-auto-bind-sub-block",
    "enable_hivm_auto_cv_balance": "enable-hivm-auto-cv-balance",
    "sync_solver": "enable-hivm-graph-sync-solver",
    "unit_flag": "enable-hivm-unit-flag-sync",
    "inject_barrier_all": "enable-hivm-inject-barrier-all-sync",
    "inject_block_all": "enable-hivm-inject-block-all-sync",
    "limit_auto_multi_buffer_only_for_local_buffer": "limit-auto-multi-buffer-only-for-local-buffer",
    "limit_auto_multi_buffer_of_local_buffer": "limit-auto-multi-buffer-of-local-buffer",
    "set_workspace_multibuffer": "set-workspace-multibuffer",
    "tile_mix_vector_loop": "tile-mix-vector-loop",
    "tile_mix_cube_loop": "tile-mix-cube-loop",
    "disable_auto_inject_block_sync": "disable-auto-inject-block-sync",
}
# Triton's own stages read these. Any other option is for GPUs, or for the launch on a chip.
_READ_BY_TRITON = (
    *("debug", "sanitize_overflow", "allowed_dot_input_precisions"),
    *("enable_linearize", "enable_nd2nz_on_vector", "enable_select_analysis"),
)
_ALWAYS = (
    *("--enable-hfusion-compile=true", "--enable-hivm-compile=true", "--enable-triton-kernel-compile=true"),
    *("--enable-debug-info=true", "--hivmc-version=0.2.0"),
)
_LAST_IR = (
    "module.hivm.opt.mlir"  # the compiler saves it, and then fails, as it does not find the closed hivmc
)
# These turn views and affine maps into arithmetic. They move no buffer, flag or call.
_SIMPLER = ("--expand-strided-metadata", "--lower-affine", "--arith-expand", "--canonicalize", "--cse")
_GENERIC = ("--mlir-print-op-generic", "--mlir-print-debuginfo", "--mlir-print-local-scope")
_BEFORE_CALLS = (
    "--mlir-print-ir-before=convert-hivm-to-std",
    *("--mlir-print-debuginfo", "--mlir-print-local-scope"),
)
_FACTORS = 2
_ERROR = re.compile(r"(?m)^(?P<where>.*?)error: (?P<text>.*)")
_INDENT = re.compile(r"(?m)^[ \t]+")
_PLACE = re.compile(r'"?(?P<file>/[^"\n:]+\.py)"?:(?P<line>\d+)')
_OVERFLOW = re.compile(r"(?P<memory>\w+) overflow, requires (?P<needed>\d+) bits while (?P<size>\d+) bits")
_WITHOUT_MULTI_BUFFERING = re.compile(
    r"(?P<memory>\w+) overflow detected; .* enable-auto-multi-buffer to false"
)
MEMORIES = {"ub": "UB", "cbuf": "L1", "cc": "L0C"}
_TIMEOUT_S = 600


class MemoryOverflowError(KernelError):
    """The compiler finds no place for all the tensors that are live at once."""

    def __init__(self, memory: str, needed_bytes: int, size_bytes: int, location: Location) -> None:
        message = Message(
            "{memory} overflows: the compiler needs {needed:,} B, and it has {size:,} B. Use smaller blocks",
            memory=memory,
            needed=needed_bytes,
            size=size_bytes,
        )
        super().__init__(message, location)
        self.memory, self.needed_bytes, self.size_bytes = memory, needed_bytes, size_bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return KernelError, (self.message, self.location)


class TritonIr(NamedTuple):
    """A kernel as Triton's own front end leaves it. Its `text` and `options` decide all that follows."""

    module: Any
    options: Any
    text: str
    target: str


class Hivm(NamedTuple):
    """`text` is in MLIR's generic form. `said` is what the compiler printed."""

    text: str
    said: str


def has_effect(option: str) -> bool:
    return option in _FLAGS or option in _READ_BY_TRITON


def triton_ir(launch: BoundLaunch, target: Any, texts: Mapping[Path, str]) -> TritonIr:
    """`texts` has the user's files."""
    ascend, ir = triton().backends.ascend.compiler, triton()._C.libtriton.ir
    backend, context = ascend.AscendBackend(target), ir.context()
    options = backend.parse_options(dict(launch.options))
    if options.force_simt_only or options.force_simt_template or options.compile_on_910_95:
        raise InputError(Message("SIMT and the options for the 950 are not supported for Triton"))
    context.disable_multithreading()  # its threads would not survive a fork
    ir.load_dialects(context)
    source = triton().compiler.ASTSource(
        launch.function, dict(launch.types), dict(launch.constants), launch.attributes
    )
    try:
        with in_use(texts):
            module = source.make_ir(options, backend.get_codegen_implementation(), {}, context)
    except Exception as error:  # not all of its refusals are a CompilationError
        raise _refused_source(error, texts) from error
    return TritonIr(module, options, str(module), target.arch)


def hivm_of(ir: TritonIr, texts: Mapping[Path, str]) -> Hivm:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        linalg = linalg_of(ir, texts)
        said = run_compiler(linalg, ir, folder)
        if not (folder / _LAST_IR).is_file():
            raise _refused_ir(said, texts)
        done = _run("bishengir-opt", _LAST_IR, *_SIMPLER, *_GENERIC, folder=folder)
        if done.returncode:
            raise _refused_ir(done.stderr, texts)
        if "@mma_tile_with_" in done.stdout:
            _check_products_with_bias(run_compiler(linalg, ir, folder, *_BEFORE_CALLS), texts)
        return Hivm(done.stdout, said)


def _check_products_with_bias(dump: str, texts: Mapping[Path, str]) -> None:
    """The library has one function for a product with a bias, and the compiler calls it for every form."""
    for product in re.findall(r"hivm\.hir\.mmadL1 .*", dump):
        has_bias = product.count("<cbuf>") > _FACTORS
        if has_bias and "_transpose" in product:
            raise InputError(
                Message(
                    "this release of the vendor's compiler drops the transpose of a tl.dot that has a bias, "
                    "so its result would be wrong: give that array transposed, or add the bias elsewhere"
                ),
                users_line(product, texts),
            )


def linalg_of(ir: TritonIr, texts: Mapping[Path, str]) -> str:
    """What Triton hands to the vendor's compiler."""
    ascend, metadata = triton().backends.ascend.compiler, dict(vars(ir.options))
    try:
        linalg = ascend.ttir_to_linalg(
            ascend.make_ttir(ir.module, metadata, ir.options), metadata, ir.options, named_ops=True
        )
    except subprocess.CalledProcessError as error:
        raise _refused_ir(error.stderr.decode(errors="replace"), texts) from error
    except RuntimeError as error:
        raise _refused_ir(str(error), texts) from error
    # This Triton misspells the name, and this compiler would then drop HF32 in silence.
    linalg = linalg.replace("{input_precison =", "{input_precision =")
    return str(ascend._parse_linalg_metadata(linalg, metadata)[0])


def run_compiler(linalg: str, ir: TritonIr, folder: Path, *more: str) -> str:
    """Returns what it printed. Its files are left in the folder."""
    (folder / "kernel.mlir").write_text(linalg, "utf-8")
    given = (
        f"--{flag}={value}"
        for name, flag in _FLAGS.items()
        if (value := getattr(ir.options, name)) is not None
    )
    flags = (f"--target={ir.target}", *given, *_ALWAYS, "--save-temps=.", *more)
    return _run("bishengir-compile", "kernel.mlir", *flags, "-o", "kernel", folder=folder).stderr


def _run(program: str, *arguments: str, folder: Path) -> subprocess.CompletedProcess[str]:
    """With no PATH, so that an installed CANN changes nothing."""
    try:
        return subprocess.run(
            [compiler_folder() / "bin" / program, *arguments],
            cwd=folder,
            env={"PATH": "", "TMPDIR": str(folder)},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_S,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise InputError(
            Message("the vendor's compiler did not end within {seconds} s", seconds=_TIMEOUT_S)
        ) from error


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        hides_its_cause = isinstance(error, triton().CompilationError)  # it is raised `from None`
        error = error.__cause__ or (error.__context__ if hides_its_cause else None)


def _refused_source(error: Exception, texts: Mapping[Path, str]) -> InputError:
    """The innermost reason, at the innermost of the user's lines."""
    location, reason = NOWHERE, ""
    for cause in _causes(error):
        if isinstance(cause, InputError):
            return cause
        source, line = getattr(cause, "src", None), getattr(getattr(cause, "node", None), "lineno", 0)
        for path, indented in texts.items() if source else ():
            text = _INDENT.sub("", indented)  # that of a kernel in a class was taken off
            if (start := text.find(_INDENT.sub("", str(source)).rstrip())) >= 0:
                location = Location(path.name, text.count("\n", 0, start) + line)
        reason = getattr(cause, "error_message", str(cause)) or reason
    return InputError(Message("Triton refuses this: {reason}", reason=verbatim(reason)), location)


def users_line(said: str, texts: Mapping[Path, str]) -> Location:
    """The first that the compiler names."""
    places = (place for place in _PLACE.finditer(said) if Path(place["file"]) in texts)
    return next((Location(Path(place["file"]).name, int(place["line"])) for place in places), NOWHERE)


def too_small_for_multi_buffering(said: str) -> str | None:
    """The memory for whose sake the compiler tried again without it."""
    retry = _WITHOUT_MULTI_BUFFERING.search(said)
    return MEMORIES.get(retry["memory"].lower(), retry["memory"]) if retry else None


def _refused_ir(said: str, texts: Mapping[Path, str]) -> InputError | KernelError:
    errors = [*_ERROR.finditer(said)]
    location = users_line("\n".join(error["where"] for error in errors), texts)
    if overflows := [*_OVERFLOW.finditer(said)]:
        least = min(
            overflows, key=lambda overflow: int(overflow["needed"])
        )  # it tries again with fewer buffers
        memory = MEMORIES.get(least["memory"], least["memory"])
        return MemoryOverflowError(memory, int(least["needed"]) // 8, int(least["size"]) // 8, location)
    telling = [error["text"] for error in errors if not error["text"].startswith("Failed to run")]
    lines = [line for line in said.splitlines() if line.strip() and "hivmc" not in line]
    reason = next(iter(telling or lines), "")
    return InputError(
        Message("the vendor's compiler refuses this kernel: {reason}", reason=reason[:500]), location
    )
