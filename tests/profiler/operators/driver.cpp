// Calls Scale as its author's program would, on a stream of its own. With an argument, it does not wait.
#include <cstdio>

#include "acl/acl.h"
#include "aclnn_scale.h"

int main(int count, char**)
{
    aclrtStream stream;
    aclnnInit(nullptr), aclrtSetDevice(0), aclrtCreateStream(&stream);
    const int64_t shape[] = {2, 8}, offsets[] = {1, 4};
    float values[16] = {1, 2, 3};
    void *x, *y;
    aclrtMalloc(&x, sizeof values, ACL_MEM_MALLOC_HUGE_FIRST),
        aclrtMalloc(&y, sizeof values, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(x, sizeof values, values, sizeof values, ACL_MEMCPY_HOST_TO_DEVICE);
    aclTensor* from = aclCreateTensor(shape, 2, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, shape, 2, x);
    aclTensor* to = aclCreateTensor(shape, 2, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, shape, 2, y);
    aclIntArray* added = aclCreateIntArray(offsets, 2);
    uint64_t size;
    aclOpExecutor* executor;
    aclnnScaleGetWorkspaceSize(from, 0.5, added, "tiles", to, &size, &executor);
    aclnnScale(nullptr, size, executor, stream);
    if (count == 1) aclrtSynchronizeStream(stream);
    aclrtMemcpy(values, sizeof values, y, sizeof values, ACL_MEMCPY_DEVICE_TO_HOST);
    std::printf("%g %g %g %g\n", values[0], values[1], values[2], values[15]);
    aclrtSynchronizeStream(stream);
    aclDestroyIntArray(added), aclDestroyTensor(from), aclDestroyTensor(to), aclrtFree(x), aclrtFree(y);
    aclrtDestroyStream(stream), aclrtResetDevice(0), aclnnFinalize();
}
