#include <geo/shapes.h>

namespace geo {

int boxes_made = 0;

bool Size::is_empty() const { return width == 0 || height == 0; }

Box::Box(int width, int height) : size_{width, height} { ++boxes_made; }

Size Box::size() const { return size_; }

void Box::grow(int margin) {
  size_.width += 2 * margin;
  size_.height += 2 * margin;
}

int area(const Box& box) { return box.size().width * box.size().height; }

int perimeter(const Box& box) { return 2 * (box.size().width + box.size().height); }

Box scaled(const Box& box, unsigned factor) {
  return Box(box.size().width * factor, box.size().height * factor);
}

}  // namespace geo

int geo_version(void) { return 2; }
