#pragma once

#ifdef GEO_BUILDING_CORE
#define GEO_API __declspec(dllexport)
#else
#define GEO_API __declspec(dllimport)
#endif

#ifdef GEO_BUILDING_IO
#define GEO_IO_API __declspec(dllexport)
#else
#define GEO_IO_API __declspec(dllimport)
#endif
