// The Cube path: LoadData, Mmad and Fixpipe.
#pragma once

#include "../cube/aipp.h"
#include "../cube/fixpipe.h"
#include "../cube/images.h"
#include "../cube/loads.h"
#include "../cube/mmad.h"
