#pragma once

#include "../intrinsics/all.h"
