"""Headers that CANN has, or that its build generates, and that only lead to ours."""

import re

_LEAD_TO = {
    r"(basic_api|adv_api|lib|utils/debug)/.*|kernel_(operator_\w+|\w+_intf|tensor|tpipe|common|utils|type)\.h"
    r"|kernel_tiling/kernel_tiling\.h": "kernel_operator.h",
    r"acl/acl_(base|rt)\.h": "acl/acl.h",
    r"aclnnop/aclnn_(add|mul|matmul)\.h|aclnn/(acl_meta|aclnn_base)\.h": "aclnnop/aclnn_ops.h",
    r"(register|graph|exe_graph)/.*": "register/op_def_registry.h",
    r"(op_common/)?(op_host/)?(log/log|util/(math|platform)_util)\.h|securec\.h": "register/op_common.h",
    r"platform/platform_\w+\.h": "tiling/platform/platform_ascendc.h",
}
_LAUNCHER = """#include "acl/acl.h"
#include "aicprof/launch.h"
#define ACLRT_LAUNCH_KERNEL(kernel) ::aicprof::by_name(::aicprof::Site::here(), aicprof_launch_##kernel)
#define aclrtlaunch_{0} ACLRT_LAUNCH_KERNEL({0})
extern "C" void aicprof_launch_{0}(const aicprof::NamedLaunch&);
"""


def launched_by(header: str) -> str | None:
    """The kernel whose generated header this is."""
    return match[1] if (match := re.fullmatch(r"aclrtlaunch_(\w+)\.h", header)) else None


def stand_in(header: str) -> str | None:
    if kernel := launched_by(header):
        return _LAUNCHER.format(kernel)
    leads = (ours for names, ours in _LEAD_TO.items() if ".." not in header and re.fullmatch(names, header))
    return next((f'#include "{ours}"\n' for ours in leads), None)
