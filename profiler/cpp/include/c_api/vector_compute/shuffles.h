// The calls that move elements between lanes. It is included by vector_compute.h alone.

template <typename T>
void asc_brcb(T* dst, T* src, uint16_t dstBlock, uint16_t dstRepeat, uint8_t repeat, AICPROF_AT)
{
    vbrcb(dst, src, dstBlock, dstRepeat, repeat, at);
}
AICPROF_C_SYNC(asc_brcb)

template <typename T>
void asc_gather(T* dst, T* src, uint32_t* offsets, uint16_t dstRepeat, uint8_t repeat, AICPROF_AT)
{
    vgather(dst, offsets, reinterpret_cast<uintptr_t>(src), dstRepeat, repeat, at);
}
AICPROF_C_COUNTED(asc_gather, (typename T), (T * dst, T* src, uint32_t* offsets), (dst, src, offsets), (8, 1))

template <typename T>
void asc_gather_datablock(T* dst, T* src, uint32_t* offsets, uint16_t dstRepeat, uint8_t dstBlock,
                          uint8_t repeat, AICPROF_AT)
{
    vgatherb(dst, offsets, reinterpret_cast<uintptr_t>(src), dstRepeat, dstBlock, repeat, at);
}
AICPROF_C_SYNC(asc_gather_datablock)

template <typename T>
void asc_reduce(T* dst, T* src, T* bits, uint16_t repeat, uint8_t srcBlock, uint8_t pattern,
                uint16_t srcRepeat, uint8_t bitsRepeat, AICPROF_AT)
{
    vreducev2(dst, src, bits, repeat, srcBlock, pattern, srcRepeat, bitsRepeat, at);
}
AICPROF_C_COUNTED(asc_reduce, (typename T), (T * dst, T* src, T* bits), (dst, src, bits), (1, 1, 0, 8, 8))
inline int64_t asc_get_rsvd_count(AICPROF_AT) { return get_rsvd_cnt(at); }

template <typename T>
void asc_squeeze(T* dst, T* src0, T* src1, AICPROF_BINARY_PARAMETERS, AICPROF_AT)
{
    if (src1Block != 0)
        aicprof::call(
            at, "Note",
            AICPROF_TEXT("asc_squeeze takes src1_block_stride as the number of a fixed pattern, as the "
                         "vendor's library does with that instruction. Only with 0 does it read src1."));
    vreduce(dst, src0, src1, AICPROF_BINARY_ARGUMENTS, at);
}

template <typename T>
void asc_transpose(T* dst, T* src, AICPROF_AT)
{
    vtranspose(dst, src, at);
}
AICPROF_C_SYNC(asc_transpose)

template <typename T>
void asc_set_va_reg(ub_addr8_t which, T** blocks)
{
    uint64_t addresses[8];
    for (int block = 0; block < 8; ++block) addresses[block] = reinterpret_cast<uintptr_t>(blocks[block]);
    set_va_reg_sb(which, addresses);
}
inline void asc_transto5hd_b8(AICPROF_LISTED_PARAMETERS, bool dstHighHalf, bool srcHighHalf, AICPROF_AT)
{
    scatter_vnchwconv_b8(dst, src, repeat, dstRepeat, srcRepeat, dstHighHalf, srcHighHalf, at);
}
inline void asc_transto5hd_b16(AICPROF_LISTED_PARAMETERS, AICPROF_AT)
{
    scatter_vnchwconv_b16(dst, src, repeat, dstRepeat, srcRepeat, at);
}
inline void asc_transto5hd_b32(AICPROF_LISTED_PARAMETERS, AICPROF_AT)
{
    scatter_vnchwconv_b32(dst, src, repeat, dstRepeat, srcRepeat, at);
}
AICPROF_C_SYNC(asc_transto5hd_b8)
AICPROF_C_SYNC(asc_transto5hd_b16)
AICPROF_C_SYNC(asc_transto5hd_b32)

template <typename T>
void asc_bitsort(T* dst, T* scores, uint32_t* indices, int32_t repeat, AICPROF_AT)
{
    AscendC::Sort32(AICPROF_UB(dst), AICPROF_UB(scores), AICPROF_UB(indices), repeat, at);
}
AICPROF_C_SYNC(asc_bitsort)

template <typename T>
void asc_mrgsort4(T* dst, T* const* lists, uint8_t repeat, uint16_t length0, uint16_t length1,
                  uint16_t length2, uint16_t length3, bool stopsEarly, uint8_t validBits, AICPROF_AT)
{
    vmrgsort4(dst, lists, repeat, length0, length1, length2, length3, stopsEarly, validBits, at);
}
AICPROF_C_SYNC(asc_mrgsort4)
inline void asc_get_vms4_sr(uint16_t taken[ASC_C_API_MRGSORT_ELEMENT_LEN], AICPROF_AT)
{
    AscendC::GetMrgSortResult(taken[0], taken[1], taken[2], taken[3], at);
}
