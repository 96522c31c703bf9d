"""The calls that may be remembered.

None of them waits for another core, or asks for the time or its block's index. All that they read of their
core is in its store, or else clears `Core.is_repeatable`. They put no tensor into a register, as a tensor
belongs to one core. A global address may decide only their offsets, and whether it is aligned.
"""

from aicprof.profiler.cpp.bindings.calls import library, vector

REPEATABLE = frozenset(
    {
        *vector.CALLS,
        *library.CALLS,
        *("AllocTensor", "EnQue", "DeQue", "DeQueInPlace", "FreeTensor", "Occupancy"),
        *("LocalTensor", "SlotAt", "IsOnlyBuffer", "PopStackBuffer"),
        *("SetFlag", "WaitFlag", "FlagBetween", "PipeBarrier"),
        *("FetchEventID", "AllocEventID", "ReleaseEventID"),
        *("DataCopy", "DataCopyPad", "DataCopySlices", "SetPadValue"),
        *("SetAtomic", "SetAtomicType", "SetAtomicOperation"),
        *("Fill", "LoadData", "LoadDataWithTranspose", "LoadDataWithSparse", "LoadImage", "SetFmatrix"),
        *("SetLoadDataPaddingValue", "SetLoadDataRepeat", "SetLoadDataBoundary"),
        *("Mmad", "MmadWithSparse", "SetHF32Mode", "SetHF32TransMode", "MatmulStep", "MatmulTile"),
        *("Fixpipe", "FixpipeAsSet", "SetFixpipeMatrices", "SetFixpipeScale"),
        *("CompareAsSet", "CompareBlocks", "BrcbAlone", "GetControl", "SetControl", "InitSocState"),
        *("Hazard", "NotModelled", "CallOrReturn", "Mark", "TraceStart", "TraceStop"),
    }
)
