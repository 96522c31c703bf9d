"""Stand-ins for the headers that CANN has, or that its build generates. Most only include one of ours."""

import re

from aicprof.profiler.cpp.toolchain.sources import Purpose

_KERNEL_API = (
    r"(basic_api|adv_api|lib|utils/(debug|std)|impl|dav_c220)/.*|kernel_tiling/kernel_tiling\.h"
    # CANN's build also searches basic_api, adv_api and utils, so their headers have short names too.
    r"|kernel_(operator_\w+|\w+_intf|struct_\w+|api|base_types|common|event|log|macros|reg|scalar|type)\.h"
    r"|kernel_(pop_stack_buffer|(tensor|tpipe|tbuf|tbufpool|tquebind|tquesync|utils)(_base|_impl)?)\.h"
    r"|(activation|filter|index|math|normalization|pad|quantization|reduce|select|sort|transpose)/\w+\.h"
    r"|std/(algorithm|cmath|tuple|type_traits|utility)\.h"
)
_MATMUL_API = r"(lib|adv_api)/matmul_intf\.h|(lib/|adv_api/)?matmul/matmul\w*\.h"
# Our header for each pattern of CANN's names. The first that matches counts.
_LEAD_TO = {
    r"acl/acl_(base|rt|op|op_compiler)\.h": "acl/acl.h",
    r"aclnnop/aclnn_(add|mul|matmul)\.h|aclnn/(acl_meta|aclnn_base)\.h": "aclnnop/aclnn_ops.h",
    r"opdev/(bfloat16|fp16_t)\.h|(op_common/)?(op_host/)?util/(bfloat16|fp16)\.h": "acl/host_numbers.h",
    r"(utils/)?tiling/template_argument\.h": "ascendc/host_api/tiling/template_argument.h",
    r"graph/operator_reg\.h": "register/op_proto.h",
    r"(external/)?(register|graph|exe_graph)/.*|runtime/\w+\.h": "register/op_def_registry.h",
    r"(op_common/)?op_kernel/(math|platform)_util\.h": "register/op_math.h",
    r"(op_common/)?op_host/tiling_base_class\.h": "register/op_tiling_class.h",
    r"tiling/\w+/\w+_tiling\w*\.h": "tiling/tiling_api.h",
    r"(op_common/)?op_host/tiling_base_util\.h": "register/op_tiling_util.h",
    r"(op_common/)?(op_host/)?"
    r"(log/(log|error_code)|(util/)?(math|platform|shape|const)_util|infershape_\w+_util)\.h"
    r"|securec\.h": "register/op_common.h",
    r"(base/|toolchain/|error_manager/)?"
    r"(alog_pub|dlog_pub|error_manager|err_mgr|err_msg|slog|log_types)\.h": "register/system_log.h",
    r"platform/(platform_\w+|soc_spec)\.h": "tiling/platform/platform_infos.h",
}
# Libraries of CANN for other chips or for the aclnn layer, and those that CANN's build downloads. What they
# declare has names of its own, so code that needs one fails to compile without it.
_MAY_BE_EMPTY = (
    r"(atvoss|simt_api|micro_api|reg_compute|op_common|op_host|op_kernel|op_api|opdev|aclnn\w*|hccl|nlohmann"
    r"|tiling|platform|ge|base|metadef|toolchain|mmpa|aicpu|cube|err|error|log|catlass|tla)/.*"
    r"|.*(arch35|regbase|_apt)\b.*"
)
_BETWEEN_RANKS = "shmem.h"  # TileLang includes it in every kernel, and uses it only in templates
_TORCH = r"(torch|torch_npu|ATen|c10|pybind11)/.*|Python\.h"
_TORCH_NAMESPACES = ("at", "c10", "c10_npu", "at_npu", "torch", "pybind11")
_LAUNCHER = """#include "acl/acl.h"
#include "aicprof/launch.h"
#define ACLRT_LAUNCH_KERNEL(kernel) ::aicprof::by_name(::aicprof::Site::here(), aicprof_launch_##kernel)
#define aclrtlaunch_{0} ACLRT_LAUNCH_KERNEL({0})
extern "C" void aicprof_launch_{0}(const aicprof::NamedLaunch&);
"""


def launched_by(header: str) -> str | None:
    """Returns the kernel's name, if this is the header that CANN generates to launch one."""
    return match[1] if (match := re.fullmatch(r"aclrtlaunch_(\w+)\.h", header)) else None


def may_be_empty(header: str, purpose: Purpose) -> bool:
    """Returns whether the header may be taken as empty if it is missing.

    Any other could hold a macro or an overload that changes what the source does.
    """
    if header == _BETWEEN_RANKS:
        return True
    return purpose is not Purpose.PROGRAM and bool(re.fullmatch(_MAY_BE_EMPTY, header))


def may_explain(header: str, failures: str) -> bool:
    """Returns whether what the compiler said may be due to this header, which was taken as empty."""
    return header != _BETWEEN_RANKS or "shmem" in failures.lower()


def leads_to(header: str, purpose: Purpose) -> str | None:
    """Returns our header for this one of CANN's, if any. A host half may get another than a kernel."""
    if ".." in header:
        return None
    if purpose is not Purpose.HOST and re.fullmatch(_MATMUL_API, header):
        return "lib/matmul_intf.h"
    if purpose is not Purpose.HOST and header == "kernel_tiling/kernel_tiling.h":
        return "aicprof/matmul/tiling.h"
    if re.fullmatch(_KERNEL_API, header):
        return "tiling/tiling_api.h" if purpose is Purpose.HOST else "kernel_operator.h"
    if purpose is Purpose.KERNEL and header in ("graph/c_types.h", "graph/types.h"):
        return "aicprof/operator_kernel.h"
    return next((ours for pattern, ours in _LEAD_TO.items() if re.fullmatch(pattern, header)), None)


def stand_in(header: str, purpose: Purpose) -> str | None:
    """Returns the text that takes the place of a missing header. None if we have none."""
    if kernel := launched_by(header):
        return _LAUNCHER.format(kernel)
    if re.fullmatch(_TORCH, header):  # for bindings, which are left out as no kernel calls them
        return "".join(f"namespace {name} {{}}\n" for name in _TORCH_NAMESPACES)
    if (ours := leads_to(header, purpose)) is None:
        return None
    if header.startswith("kernel_tiling/") and purpose is not Purpose.HOST:
        return f'#include "kernel_operator.h"\n#include "{ours}"\n'
    return f'#include "{ours}"\n'
