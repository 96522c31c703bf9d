// CANN's numbers for element types and formats, which both halves of an operator project know.
#pragma once

namespace aicprof::graph {

enum DataType {
    DT_FLOAT,
    DT_FLOAT16,
    DT_INT8,
    DT_INT32,
    DT_UINT8,
    DT_INT16 = 6,
    DT_UINT16,
    DT_UINT32,
    DT_INT64,
    DT_UINT64,
    DT_DOUBLE,
    DT_BOOL,
    DT_COMPLEX64 = 16,
    DT_COMPLEX128,
    DT_BF16 = 27,
    DT_UNDEFINED,
    DT_INT4
};
enum Format {
    FORMAT_NCHW,
    FORMAT_NHWC,
    FORMAT_ND,
    FORMAT_NC1HWC0,
    FORMAT_FRACTAL_Z,
    FORMAT_NDHWC = 27,
    FORMAT_FRACTAL_NZ = 29,
    FORMAT_NCDHW
};

constexpr int GetSizeByDataType(int type)
{
    switch (type) {
        case DT_INT8:
        case DT_UINT8:
        case DT_BOOL:
            return 1;
        case DT_FLOAT16:
        case DT_BF16:
        case DT_INT16:
        case DT_UINT16:
            return 2;
        case DT_FLOAT:
        case DT_INT32:
        case DT_UINT32:
            return 4;
        default:
            return 8;
    }
}

}  // namespace aicprof::graph
