// LocalTensor, GlobalTensor, and the ways to make them without a TPipe.
#pragma once

#include "addresses.h"

namespace AscendC {

enum class CacheMode { CACHE_MODE_DISABLE = 0, CACHE_MODE_NORMAL = 1, CACHE_MODE_PERSISTENT = 4 };
enum class CacheRwMode { READ = 1, WRITE = 2, RW = 3 };

struct ShapeInfo {
    ShapeInfo() {}
    ShapeInfo(uint8_t dims, const uint32_t sizes[], DataFormat format = DataFormat::ND)
        : ShapeInfo(dims, sizes, dims, sizes, format)
    {}
    ShapeInfo(uint8_t dims, const uint32_t sizes[], uint8_t originalDims, const uint32_t originalSizes[],
              DataFormat format)
        : shapeDim(dims), originalShapeDim(originalDims), dataFormat(format)
    {
        for (int dim = 0; dim < dims; ++dim) shape[dim] = sizes[dim];
        for (int dim = 0; dim < originalDims; ++dim) originalShape[dim] = originalSizes[dim];
    }
    uint8_t shapeDim = 0, originalShapeDim = 0;
    uint32_t shape[K_MAX_DIM] = {}, originalShape[K_MAX_DIM] = {};
    DataFormat dataFormat = DataFormat::ND;
};

inline uint64_t GetShapeSize(const ShapeInfo& info)
{
    uint64_t size = 1;
    for (int dim = 0; dim < info.shapeDim; ++dim) size *= info.shape[dim];
    return size;
}

}  // namespace AscendC

namespace aicprof {

struct Shaped {
    void SetShapeInfo(const AscendC::ShapeInfo& info) { shapeInfo_ = info; }
    AscendC::ShapeInfo GetShapeInfo() const { return shapeInfo_; }
    AscendC::ShapeInfo shapeInfo_;
};

// An offset in a slot.
struct Placed {
    Slot slot;
    uint64_t offset;
};

// A local tensor without its type. As on the chip, its size is only a note: the engine checks an access
// against the whole buffer.
struct Window : Shaped {
    Window() {}
    Window(const Slot& slot, AscendC::TPosition position, uint64_t offset = 0)
        : address_{slot.size, slot.address, slot.data, static_cast<uint8_t>(position), position, slot, 0}
    {
        skip(offset);
    }

    void SetAddr(const AscendC::TBuffAddr& address) { address_ = address; }
    AscendC::TBufHandle GetBufferHandle() const { return address_.bufferHandle; }
    int32_t GetPosition() const { return address_.logicPos; }
    uint32_t GetLength() const { return address_.dataLen; }
    void SetBufferLen(uint32_t length) { address_.dataLen = length; }

    // A tag belongs to the buffer, and so passes through a queue.
    void SetUserTag(AscendC::TTagType tag, AICPROF_AT)
    {
        call(at, "SetUserTag", address_.slot_.buffer, address_.slot_.index, tag);
    }
    AscendC::TTagType GetUserTag(AICPROF_AT) const
    {
        const int64_t tag = call(at, "GetUserTag", address_.slot_.buffer, address_.slot_.index);
        return static_cast<AscendC::TTagType>(tag);
    }

    AscendC::TPosition position() const { return static_cast<AscendC::TPosition>(address_.logicPos); }
    void skip(uint64_t bytes)
    {
        address_.bufferAddr += bytes;
        address_.offset_ += bytes;
        address_.dataLen = bytes < address_.dataLen ? static_cast<uint32_t>(address_.dataLen - bytes) : 0;
    }
    Placed placed() const
    {
        const AscendC::TBuffAddr& own = address_;
        const bool isInItsSlot =
            position() == own.slotPosition_ && own.bufferAddr == own.slot_.address + own.offset_;
        if (isInItsSlot || position() == AscendC::TPosition::MAX) return {own.slot_, own.offset_};
        const uint64_t offset = own.offset_ <= own.bufferAddr ? own.offset_ : 0;
        const uint64_t bytes = own.dataLen == 0 ? 0 : offset + own.dataLen;
        const Slot slot = slot_by_address(position(), own.bufferAddr - offset, bytes);
        return {slot, own.bufferAddr - slot.address};
    }

    AscendC::TBuffAddr address_;
};

// The right side of `x + y`, which knows its line.
struct Operand {
    Operand(const Window& given, AICPROF_AT) : window(given), site(at) {}
    const Window& window;
    Site site;
};

struct Expression {
    const char* op;
    const Window& left;
    Operand right;
};

// `x < y` and its kin.
template <typename T>
struct Comparison {
    const char* mode;
    const Window& left;
    Operand right;
};

struct Count {
    int64_t count;
    bool setsMask = true;
    void describe() const { list("Count", count, setsMask); }
};

// A byte holds two elements of int4b_t, the even one in its lower half.
inline int4b_t int4_in(uint8_t pair, uint64_t index)
{
    return bits_of<int4b_t>(static_cast<uint8_t>(pair >> index % 2 * 4 & 0xF));
}
template <typename T>
uint8_t with_int4(uint8_t pair, uint64_t index, T value)
{
    const unsigned shift = index % 2 * 4, bits = bits_of<uint8_t>(static_cast<int4b_t>(value)) & 0xFu;
    return static_cast<uint8_t>((pair & ~(0xFu << shift)) | bits << shift);
}

}  // namespace aicprof

namespace AscendC {

template <typename T>
class LocalTensor : public aicprof::Window {
public:
    using PrimType = T;

    LocalTensor() {}
    explicit LocalTensor(const aicprof::Window& window) : Window(window) {}
    LocalTensor(TPosition position, uint32_t address, uint32_t size, AICPROF_AT)
    {
        const auto bytes = static_cast<uint32_t>(aicprof::bytes_of<T>(size));
        if (bytes == 0) {  // it is only an address
            address_.logicPos = static_cast<uint8_t>(position);
            address_.bufferAddr = address;
            return;
        }
        aicprof::call(at, "LocalTensor", position, address, bytes);
        address_ = Window(aicprof::declared(), position).address_;
    }

    // The kernel then sets address_.logicPos itself, unless the tensor is in UB.
    void InitBuffer(uint32_t address, uint32_t size)
    {
        const TPosition where = position() == TPosition::MAX ? TPosition::VECCALC : position();
        address_ = {0, address, nullptr, static_cast<uint8_t>(where), TPosition::MAX, {}, 0};
        SetSize(size);
    }
    template <typename U>
    void SetAddrWithOffset(const LocalTensor<U>& from, uint32_t index)
    {
        address_ = from[index].address_;
        SetBufferLen(from.GetLength());
    }

    LocalTensor operator[](uint32_t index) const
    {
        LocalTensor rest = *this;
        rest.skip(aicprof::bytes_of<T>(index));
        return rest;
    }

    template <typename U>
    LocalTensor<U> ReinterpretCast() const
    {
        return LocalTensor<U>(static_cast<const Window&>(*this));
    }

    T GetValue(uint32_t index, AICPROF_AT) const
    {
        if (is_out_of_reach()) return T{};
        if constexpr (std::is_same_v<T, int4b_t>) {
            return aicprof::int4_in(ReinterpretCast<uint8_t>().GetValue(index / 2, at), index);
        } else {
            return *element(at, index, false);
        }
    }
    template <typename U>
    void SetValue(uint32_t index, U value, AICPROF_AT) const
    {
        if (is_out_of_reach()) return;
        if constexpr (std::is_same_v<T, int4b_t>) {
            const LocalTensor<uint8_t> pairs = ReinterpretCast<uint8_t>();
            pairs.SetValue(index / 2, aicprof::with_int4(pairs.GetValue(index / 2, at), index, value), at);
        } else {
            *element(at, index, true) = static_cast<T>(value);
        }
    }
    T& operator()(uint32_t index, AICPROF_AT) const
    {
        const auto [slot, start] = placed();
        uint64_t offset = start + uint64_t{index} * sizeof(T);
        if (offset + sizeof(T) > slot.size) element(at, index, false);
        aicprof::lend(at, &slot, slot.data + offset, sizeof(T));
        return *reinterpret_cast<T*>(slot.data + offset);
    }

    uint64_t GetPhyAddr(uint32_t index = 0) const { return address_.bufferAddr + aicprof::bytes_of<T>(index); }
    uint32_t GetSize() const
    {
        return static_cast<uint32_t>(uint64_t{GetLength()} * 2 / aicprof::bytes_of<T>(2));
    }
    void SetSize(uint32_t size) { SetBufferLen(static_cast<uint32_t>(aicprof::bytes_of<T>(size))); }

    aicprof::Expression operator+(aicprof::Operand other) const { return {"Add", *this, other}; }
    aicprof::Expression operator-(aicprof::Operand other) const { return {"Sub", *this, other}; }
    aicprof::Expression operator*(aicprof::Operand other) const { return {"Mul", *this, other}; }
    aicprof::Expression operator/(aicprof::Operand other) const { return {"Div", *this, other}; }
    aicprof::Expression operator&(aicprof::Operand other) const { return {"And", *this, other}; }
    aicprof::Expression operator|(aicprof::Operand other) const { return {"Or", *this, other}; }
    void operator=(const aicprof::Expression& e) const
    {
        aicprof::call(e.right.site, e.op, *this, LocalTensor(e.left), LocalTensor(e.right.window),
                      aicprof::Count{GetSize()});
    }

    aicprof::Comparison<T> operator<(aicprof::Operand other) const { return {"LT", *this, other}; }
    aicprof::Comparison<T> operator>(aicprof::Operand other) const { return {"GT", *this, other}; }
    aicprof::Comparison<T> operator==(aicprof::Operand other) const { return {"EQ", *this, other}; }
    aicprof::Comparison<T> operator<=(aicprof::Operand other) const { return {"LE", *this, other}; }
    aicprof::Comparison<T> operator>=(aicprof::Operand other) const { return {"GE", *this, other}; }
    aicprof::Comparison<T> operator!=(aicprof::Operand other) const { return {"NE", *this, other}; }
    template <typename U>
    void operator=(const aicprof::Comparison<U>& c) const
    {
        const LocalTensor<U> left(c.left), right(c.right.window);
        aicprof::call(c.right.site, "Compare", *this, left, right, c.mode, aicprof::Count{left.GetSize()});
    }

    void describe() const
    {
        const auto [slot, offset] = placed();
        aicprof::list("Local", slot.buffer, slot.index, offset, aicprof::type_name<T>());
    }

private:
    // A Cube core has no UB. There the vendor's GetValue gives 0, and its SetValue does nothing.
    bool is_out_of_reach() const { return g_coreType == AIC && GetPhyType(position()) == Hardware::UB; }

    T* element(aicprof::Site at, uint32_t index, bool writes) const
    {
        const auto [slot, start] = placed();
        uint64_t offset = start + uint64_t{index} * sizeof(T);
        aicprof::touch(at, slot, offset, sizeof(T), writes);
        return reinterpret_cast<T*>(slot.data + offset);
    }
};

template <typename T>
class GlobalTensor : public aicprof::Shaped {
public:
    using PrimType = T;

    void SetGlobalBuffer(T* buffer, uint64_t size = 0)
    {
        address_ = buffer;
        bufferSize_ = size;
    }

    GlobalTensor operator[](uint64_t index) const
    {
        GlobalTensor rest = *this;
        rest.SetAddr(index);  // as on the chip, its size stays that of the whole
        return rest;
    }
    void SetAddr(uint64_t index) { address_ = GetPhyAddr(index); }

    T GetValue(uint64_t index, AICPROF_AT) const
    {
        aicprof::touch_global(at, GetPhyAddr(index), sizeof(T), false);
        if constexpr (std::is_same_v<T, int4b_t>) {
            return aicprof::int4_in(aicprof::bits_of<uint8_t>(*GetPhyAddr(index)), index);
        } else {
            return *GetPhyAddr(index);
        }
    }
    void SetValue(uint64_t index, T value, AICPROF_AT) const
    {
        if constexpr (std::is_same_v<T, int4b_t>) {
            aicprof::touch_global(at, GetPhyAddr(index), sizeof(T), false);
            const auto pair = aicprof::bits_of<uint8_t>(*GetPhyAddr(index));
            value = aicprof::bits_of<T>(aicprof::with_int4(pair, index, value));
        }
        aicprof::touch_global(at, GetPhyAddr(index), sizeof(T), true);
        *GetPhyAddr(index) = value;
    }
    T& operator()(uint64_t index, AICPROF_AT) const
    {
        aicprof::lend(at, nullptr, GetPhyAddr(index), sizeof(T));
        return *GetPhyAddr(index);
    }

    T* GetPhyAddr(uint64_t index = 0) const
    {
        return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(address_) + aicprof::bytes_of<T>(index));
    }
    uint64_t GetSize() const { return bufferSize_; }
    template <CacheRwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode mode)
    {
        cacheMode_ = mode;
    }

    void describe() const
    {
        aicprof::put_beside(reinterpret_cast<uintptr_t>(address_));
        aicprof::list("Global", aicprof::type_name<T>(), cacheMode_ == CacheMode::CACHE_MODE_DISABLE);
    }

    T* address_ = nullptr;
    uint64_t bufferSize_ = 0;
    CacheMode cacheMode_ = CacheMode::CACHE_MODE_NORMAL;
};

template <Hardware hardware = Hardware::UB>
class LocalMemAllocator {
public:
    uint32_t GetCurAddr() const { return head_; }

    template <TPosition position, typename T>
    LocalTensor<T> Alloc(uint32_t size, AICPROF_AT)
    {
        static_assert(GetPhyType(position) == hardware, "this position is not in the allocator's memory");
        LocalTensor<T> tensor(position, head_, head_ % ONE_BLK_SIZE == 0 ? size : 0, at);
        tensor.SetSize(size);
        head_ += tensor.GetLength();  // as on the chip, it is not rounded up: a call may find it misaligned
        return tensor;
    }
    template <TPosition position, typename T, uint32_t size>
    LocalTensor<T> Alloc(AICPROF_AT)
    {
        return Alloc<position, T>(size, at);
    }
    template <typename T>
    LocalTensor<T> Alloc(uint32_t size, AICPROF_AT)
    {
        return Alloc<GetDefaultPosition(hardware), T>(size, at);
    }
    template <typename T, uint32_t size>
    LocalTensor<T> Alloc(AICPROF_AT)
    {
        return Alloc<T>(size, at);
    }
    template <typename Trait, typename Layout, typename = decltype(Layout::size)>
    LocalTensor<Trait> Alloc(const Layout& layout, AICPROF_AT)
    {
        LocalTensor<Trait> tensor(Alloc<Trait::tPos, PrimT<Trait>>(layout.GetSize(), at));
        return tensor.SetTensorTrait(layout), tensor;
    }
    template <typename Trait>
    LocalTensor<Trait> Alloc(AICPROF_AT)
    {
        return Alloc<Trait>(typename Trait::LiteLayoutType(), at);
    }

private:
    uint32_t head_ = 0;
};

}  // namespace AscendC
