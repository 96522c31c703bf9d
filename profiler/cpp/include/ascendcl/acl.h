// A name that blog posts use for the host's header.
#pragma once

#include "../acl/acl.h"
#include "../ascendc/ascendc.h"
