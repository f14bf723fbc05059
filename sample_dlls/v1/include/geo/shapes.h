#pragma once

#include <geo/export.h>

namespace geo {

struct Size {
  int width;
  int height;

  bool is_empty() const { return width == 0 || height == 0; }
};

class GEO_API Box {
 public:
  Box(int width, int height);
  Size size() const;
  void grow(int margin);

 private:
  Size size_;
};

GEO_API int area(const Box& box);
GEO_API int perimeter(const Box& box);
GEO_API Box scaled(const Box& box, int factor);
GEO_API const char* describe(const Box& box);

extern GEO_API int boxes_made;

}  // namespace geo

extern "C" GEO_API int geo_version(void);
