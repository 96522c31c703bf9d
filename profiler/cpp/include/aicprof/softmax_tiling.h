// The engine works out the tiling of SoftMax itself.
#pragma once

struct SoftMaxTiling {};
