#include "op_host/counting.h"

uint32_t CountOf(const gert::StorageShape* shape) { return shape->GetStorageShape().GetShapeSize(); }
