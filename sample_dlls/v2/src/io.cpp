#include <geo/io.h>

namespace geo {

Box parse_square(const char* digits) {
  int side = 0;
  for (; *digits; ++digits) side = 10 * side + (*digits - '0');
  return Box(side, side);
}

const char* describe(const Box& box) {
  return box.size().width == box.size().height ? "square" : "oblong";
}

}  // namespace geo
