#include <geo/io.h>

namespace geo {

Box parse_square(const char* digits) {
  int side = 0;
  for (; *digits; ++digits) side = 10 * side + (*digits - '0');
  return Box(side, side);
}

}  // namespace geo
