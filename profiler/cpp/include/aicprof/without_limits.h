// The vendor's headers do not bring <climits>, and so some operators declare an INT_MAX of their own. The
// standard headers that ours need do bring it. This takes back those macros, and the guards that the pinned
// compiler has for them, so that a kernel which includes <climits> itself gets them again.
#pragma once

#undef INT_MAX
#undef INT_MIN
#undef UINT_MAX
#undef _LIBCPP_CLIMITS
#undef __CLANG_LIMITS_H
