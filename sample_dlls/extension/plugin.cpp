#include <geo/io.h>

extern "C" __declspec(dllexport) int plugin_run(void) {
  geo::Box box = geo::scaled(geo::parse_square("3"), 2);
  box.grow(geo_version());
  if (box.size().is_empty()) return 0;
  return geo::area(box) + geo::perimeter(box) + geo::describe(box)[0] + geo::boxes_made;
}
