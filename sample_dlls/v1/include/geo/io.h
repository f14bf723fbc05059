#pragma once

#include <geo/shapes.h>

namespace geo {

GEO_IO_API Box parse_square(const char* digits);

}  // namespace geo
