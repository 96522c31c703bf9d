// The runtime's older way to get the address that a kernel gives to set_ffts_base_addr.
#pragma once

#include "../acl/acl.h"

// No flag between cores lies in memory here, so the length is 0.
inline int32_t rtGetC2cCtrlAddr(uint64_t* address, uint32_t* length)
{
    *length = 0;
    return aclrtGetHardwareSyncAddr(reinterpret_cast<void**>(address));
}
