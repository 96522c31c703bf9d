// The functions of the C library with a check of the room, which CANN's code uses.
#pragma once

#include <cstdarg>
#include <cstdio>
#include <cstring>

#define EOK 0
using errno_t = int;

inline errno_t memset_s(void* to, size_t room, int value, size_t size)
{
    return std::memset(to, value, size < room ? size : room), size > room;
}
inline errno_t memmove_s(void* to, size_t room, const void* from, size_t size)
{
    return std::memmove(to, from, size < room ? size : room), size > room;
}
inline errno_t memcpy_s(void* to, size_t room, const void* from, size_t size)
{
    return memmove_s(to, room, from, size);
}
inline errno_t strncpy_s(char* to, size_t room, const char* from, size_t most)
{
    return std::snprintf(to, room, "%.*s", static_cast<int>(most), from) >= static_cast<int>(room);
}
inline errno_t strcpy_s(char* to, size_t room, const char* from)
{
    return strncpy_s(to, room, from, std::strlen(from));
}
inline errno_t strcat_s(char* to, size_t room, const char* from)
{
    return strcpy_s(to + std::strlen(to), room - std::strlen(to), from);
}
inline int vsnprintf_s(char* to, size_t room, size_t most, const char* format, va_list values)
{
    room = most < room ? most + 1 : room;
    int length = std::vsnprintf(to, room, format, values);
    return length < static_cast<int>(room) ? length : -1;
}
inline int snprintf_s(char* to, size_t room, size_t most, const char* format, ...)
{
    va_list values;
    va_start(values, format);
    int length = vsnprintf_s(to, room, most, format, values);
    va_end(values);
    return length;
}
template <typename... Values>
int sprintf_s(char* to, size_t room, const char* format, Values... values)
{
    return snprintf_s(to, room, room, format, values...);
}
