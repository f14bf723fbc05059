#pragma once

#include <geo/shapes.h>

namespace geo {

GEO_IO_API Box parse_square(const char* digits);
GEO_IO_API const char* describe(const Box& box);

}  // namespace geo
