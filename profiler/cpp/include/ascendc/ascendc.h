// A name that blog posts use for the kernel's header. Their code expects the namespace open, and <cmath>.
#pragma once

#include <cmath>

#include "../kernel_operator.h"

using namespace AscendC;
