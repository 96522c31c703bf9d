#pragma once

#include "../utils_intf.h"

inline int64_t asc_get_block_idx() { return get_block_idx(); }
inline int64_t asc_get_block_num() { return get_block_num(); }
inline int64_t asc_get_sub_block_id() { return get_subblockid(); }
inline int64_t asc_get_sub_block_num() { return get_subblockdim(); }
inline int64_t asc_get_core_id(AICPROF_AT) { return get_coreid(at); }
inline void asc_get_arch_ver(uint32_t& version, AICPROF_AT) { AscendC::GetArchVersion(version, at); }
inline int64_t asc_get_system_cycle(AICPROF_AT) { return get_sys_cnt(at); }
inline int64_t asc_get_program_counter(AICPROF_AT) { return get_pc(at); }
inline uint64_t asc_get_phy_buf_addr(uint64_t offset) { return get_imm(offset); }

inline int64_t asc_get_ctrl(AICPROF_AT) { return get_ctrl(at); }
inline void asc_set_ctrl(uint64_t word, AICPROF_AT) { set_ctrl(word, at); }
inline int64_t asc_get_ffts_base_addr() { return get_ffts_base_addr(); }
inline void asc_set_ffts_base_addr(uint64_t address) { set_ffts_base_addr(address); }
